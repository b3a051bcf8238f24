"""What qstat's and qacct's replies have in common."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from jobwatchd.schedulers.runner import Command

# Son of Grid Engine's qacct, and Univa's. The rest are ISO.
_TIME_FORMATS = ("%a %b %d %H:%M:%S %Y", "%m/%d/%Y %H:%M:%S")


def query(*argv: str) -> Command:
    """The clients print times in their own zone without naming it, so they are given one."""
    return Command(argv, env={"TZ": "UTC", "LC_ALL": "C"})


def read_time(text: str | None) -> datetime | None:
    """None for `-/-` and for the epoch, which both stand for a time that never came."""
    text = re.sub(r"\.\d+$", "", text or "")
    for form in ("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", *_TIME_FORMATS):
        with suppress(ValueError):
            time = datetime.strptime(text, form).replace(tzinfo=UTC)
            return time if time.year > 1970 else None
    return None
