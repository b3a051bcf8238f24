"""Slurm job ids."""

import re

from jobwatchd.model.ids import parse_indices, split_task, task_id

_ID = re.compile(r"0*([1-9]\d{0,9})(?:([_+])(\d{1,7})|_\[([\d,:%-]+)\]|_\*)?(?:;[\w.-]+)?", re.ASCII)
# One id that Slurm cannot read fails the whole call.
_LARGEST = 2**32 - 16


def parse_id(text: str) -> list[str]:
    """Also reads the ranges in which Slurm prints waiting tasks, such as `7_[3,5-9%2]`."""
    match = _ID.fullmatch(text)
    if match is None or int(match[1]) > _LARGEST:
        return []
    number, mark, index, indices = match.groups()
    if mark:
        return [f"{number}{mark}{int(index)}"]
    try:
        return [task_id(number, index) for index in parse_indices(indices)] if indices else [number]
    except ValueError:
        return []


def whole_job(job_id: str) -> str:
    """The array of a task, or the heterogeneous job of a component."""
    return split_task(job_id)[0] or job_id
