"""The shipped systemd units, filled in for one installation."""

import re
from collections.abc import Mapping, Sequence
from importlib.resources import files

from jobwatchd.model.errors import UsageError


def render(argv: Sequence[str], environment: Mapping[str, str], account: str | None) -> str:
    """With an account, the system unit; without, the user unit."""
    if re.search(r"""["'\\\x00-\x1f]""", argv[0]):
        raise UsageError(f"systemd cannot start {argv[0]}: its path holds a quote or a backslash")
    name = "jobwatchd.service" if account else "jobwatchd-user.service"
    # Only in the arguments does systemd expand variables.
    words = [argv[0], *(word.replace("$", "$$") for word in argv[1:])]
    lines = ["# Written by `jobwatchd service install`, which replaces it. Make changes with `systemctl edit`."]
    for line in (files("jobwatchd") / "data" / "systemd" / name).read_text().splitlines()[1:]:
        if line.startswith("ExecStart="):
            lines.append("ExecStart=" + " ".join(map(_quote, words)))
            lines += [f"Environment={_quote(f'{key}={value}')}" for key, value in environment.items()]
        else:
            lines.append(f"User={account}" if line.startswith("User=") else line)
    return "".join(f"{line}\n" for line in lines)


def _quote(word: str) -> str:
    if re.search("[\ud800-\udfff]", word):
        raise UsageError(f"a unit file cannot hold {word[:200]}, which is not UTF-8")
    escaped = re.sub(r'["\\\x00-\x1f\x7f]', lambda match: f"\\x{ord(match[0]):02x}", word).replace("%", "%%")
    return escaped if re.fullmatch(r"[\w/.:=-]+", escaped) else f'"{escaped}"'
