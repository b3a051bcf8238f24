"""Grid Engine job ids: `13`, and `13.2` for a task."""

import re

from jobwatchd.model.ids import parse_indices

_ID = re.compile(r"0*([1-9]\d{0,9})(?:[._]([\d,:-]+))?", re.ASCII)
_LARGEST = 2**32 - 1


def parse_id(text: str) -> list[str]:
    """A range such as `13.1-8:1` means those tasks, as it does to qdel."""
    match = _ID.fullmatch(text)
    if match is None or int(match[1]) > _LARGEST:
        return []
    try:
        indices = parse_indices(match[2]) if match[2] else []
    except ValueError:
        return []
    return [] if 0 in indices else [task_id(match[1], index) for index in indices] or [match[1]]


def task_id(number: str, index: int) -> str:
    return f"{number}.{index}"


def job_number(job_id: str) -> str:
    return job_id.partition(".")[0]
