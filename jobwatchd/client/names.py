"""From the ways people name a job to its cluster and its stored id."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from jobwatchd.model.errors import UsageError
from jobwatchd.model.ids import MAX_ID_LENGTH
from jobwatchd.model.job import Job
from jobwatchd.model.spec import JobRef

_PREFIX = re.compile(r"([A-Za-z][\w-]*):(.*)", re.ASCII | re.DOTALL)


class Name(NamedTuple):
    cluster: str
    job_id: str

    def __str__(self) -> str:
        return f"{self.cluster}:{self.job_id}"


def as_texts(jobs: JobRef | Iterable[JobRef]) -> list[str]:
    refs = [jobs] if isinstance(jobs, JobRef) else jobs
    return [f"{job.cluster}:{job.job_id}" if isinstance(job, Job) else str(job) for job in refs]


def require_cluster(name: str, known: Iterable[str]) -> str:
    if name not in (names := list(known)):
        raise UsageError(f"there is no cluster {name[:64]!r}" + (f", only {', '.join(names)}" if names else ""))
    return name


def resolve(text: str, schedulers: Mapping[str, str], is_stored: Callable[[Name], bool] | None = None) -> list[Name]:
    """`schedulers` gives each cluster's kind. With `is_stored`, a bare id that only one cluster has means that one."""
    text = text.strip()
    if prefixed := _PREFIX.fullmatch(text):
        cluster, text = require_cluster(prefixed[1], schedulers), prefixed[2].strip()
        schedulers = {cluster: schedulers[cluster]}
    elif (hint := text.partition(";")[2]) in schedulers:  # as `sbatch --parsable` prints it
        schedulers = {hint: schedulers[hint]}
    if len(text) > MAX_ID_LENGTH:
        raise UsageError(f"a job id is limited to {MAX_ID_LENGTH} characters")
    # An id as it is stored needs no parser, whose import would be a fifth of what `show` takes.
    if is_stored and text.isprintable():
        as_given = [name for cluster in schedulers if is_stored(name := Name(cluster, text))]
        if len(as_given) == 1:
            return as_given
    from jobwatchd.schedulers.registry import backend_class

    readings = [
        names
        for cluster, scheduler in schedulers.items()
        if (names := [Name(cluster, job_id) for job_id in backend_class(scheduler).parse_id(text)])
    ]
    if not readings:
        raise UsageError(f"{text!r} is not a job id of {' or '.join(dict.fromkeys(schedulers.values()))}")
    if len(readings) > 1 and is_stored:
        readings = [names for names in readings if is_stored(names[0])] or readings
    if len(readings) > 1:
        raise UsageError(
            f"{text} could be {' or '.join(f'{names[0].cluster}:{text}' for names in readings[:5])}; say which"
        )
    return readings[0]


def by_cluster(names: Iterable[Name]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for cluster, job_id in dict.fromkeys(names):
        grouped.setdefault(cluster, []).append(job_id)
    return grouped
