"""From the ways people name a job to its cluster and its stored id."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from jobwatchd.config.backends import backend_spec, is_backend
from jobwatchd.model.errors import UsageError
from jobwatchd.model.ids import MAX_ID_LENGTH
from jobwatchd.model.job import Job, JobRef

_PREFIX = re.compile(r"([A-Za-z][\w-]*):(.*)", re.ASCII | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Name:
    cluster: str
    job_id: str
    # The id with the server that it named, where that cannot yet be told to be the cluster's.
    address: str | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.cluster}:{self.job_id}"


def as_texts(jobs: JobRef | Iterable[JobRef]) -> list[str]:
    refs = [jobs] if isinstance(jobs, JobRef) else jobs
    return [f"{job.cluster}:{job.job_id}" if isinstance(job, Job) else str(job) for job in refs]


def require_cluster(name: str, known: Iterable[str]) -> str:
    if name not in (names := list(known)):
        raise UsageError(f"there is no cluster {name[:64]!r}" + (f", only {', '.join(names)}" if names else ""))
    return name


def as_stored(text: str, clusters: Mapping[str, str], is_stored: Callable[[Name], bool]) -> list[Name]:
    """An id as just one cluster has stored it needs no parser, whose import would be a fifth of what `show` takes."""
    cluster, text = split_prefix(text, clusters)
    specs = (backend_spec(kind) for kind in clusters.values() if is_backend(kind))
    if cluster is None and any(os.environ.get(variable) for spec in specs for variable in spec.place_variables):
        return []
    found = [Name(it, text) for it in ([cluster] if cluster else clusters)] if text.isprintable() else []
    found = list(filter(is_stored, found))
    return found if len(found) == 1 else []


def by_cluster(names: Iterable[Name]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        grouped.setdefault(name.cluster, []).append(name.job_id)
    return grouped


def split_prefix(text: str, clusters: Iterable[str]) -> tuple[str | None, str]:
    cluster, text = None, text.strip()
    if prefixed := _PREFIX.fullmatch(text):
        cluster, text = require_cluster(prefixed[1], clusters), prefixed[2].strip()
    if len(text) > MAX_ID_LENGTH:
        raise UsageError(f"a job id is limited to {MAX_ID_LENGTH} characters")
    return cluster, text
