"""PBS job ids."""

import re

from jobwatchd.model.ids import parse_indices, split_task, task_id

_ID = re.compile(r"0*(\d{1,18})(?:\[([\d,:-]*)\])?(?:\.[\w.-]+(?::\d+)?)?(?:@[\w.-]+(?::\d+)?)?", re.ASCII)
# Moab can put a name in front, as in Moab.123.
_MOAB_ID = re.compile(r"[A-Za-z][\w-]*\.\d{1,18}(?:\[\d{0,9}\])?", re.ASCII)


def parse_id(text: str) -> list[str]:
    match = _ID.fullmatch(text)
    if match is None:
        return []
    number, indices = match.groups()
    if not indices:
        return [number if indices is None else f"{number}[]"]
    try:
        return [task_id(f"{number}[]", index) for index in parse_indices(indices)]
    except ValueError:
        return []


def parse_torque_id(text: str) -> list[str]:
    return [text] if _MOAB_ID.fullmatch(text) else parse_id(text)


def is_moab_id(job_id: str) -> bool:
    """qstat would take such an id for the name of a queue."""
    return not job_id[0].isdigit()


def short_id(full_id: str) -> str:
    """Servers shorten or drop the suffix as they please, so it is never compared."""
    return full_id.partition(".")[0].partition("@")[0]


def is_array(job_id: str) -> bool:
    return job_id.endswith("[]")


def array_or_job(job_id: str) -> str:
    return split_task(job_id)[0] or job_id
