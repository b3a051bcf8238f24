"""What to ask for next time. Jobs of one owner, cluster and name are taken to be alike."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from jobwatchd.model.states import Reason, State
from jobwatchd.model.units import format_duration, format_size
from jobwatchd.model.usage import Usage
from jobwatchd.report.hosts import expand_hosts

_MOST = 10
# Schedulers sample usage every half minute or so, which says little of a shorter job.
_LONG_ENOUGH_S = 60
_GIB = 2**30


@dataclass(frozen=True)
class Advice:
    name: str | None
    owner: str | None
    cluster: str
    jobs: int
    text: str


def advise(ended: Iterable[Usage]) -> list[Advice]:
    """For the kinds of job that took the most core time."""
    kinds: dict[tuple[str | None, str | None, str], list[Usage]] = {}
    for job in ended:
        kinds.setdefault((job.name, job.owner, job.cluster), []).append(job)
    ranked = sorted(kinds.items(), key=lambda kind: -sum(job.core_seconds or 0 for job in kind[1]))
    return [
        Advice(*kind, len(jobs), text) for kind, jobs in ranked for text in (*_memory(jobs), *_cpus(jobs), *_time(jobs))
    ][:_MOST]


def on_one_host(job: Usage) -> bool:
    """Slurm gives the peak of the largest task, which cannot be set against what several nodes were asked for."""
    return len(expand_hosts(job.hosts or "")) <= 1


def _typical(jobs: Sequence[Usage]) -> list[Usage]:
    return [job for job in jobs if job.state is State.SUCCEEDED and (job.walltime_s or 0) >= _LONG_ENOUGH_S]


def _memory(jobs: Sequence[Usage]) -> Iterator[str]:
    if starved := [job.mem_requested_bytes or 0 for job in jobs if job.reason is Reason.OUT_OF_MEMORY]:
        limit = f" with up to {format_size(max(starved))}" if max(starved) else ""
        yield f"{len(starved):,} ran out of memory{limit}; ask for more"
        return
    pairs = [
        (j.mem_requested_bytes, j.max_rss_bytes)
        for j in _typical(jobs)
        if j.mem_requested_bytes and j.max_rss_bytes and on_one_host(j)
    ]
    if pairs:
        asked, peak = min(asked for asked, _ in pairs), max(peak for _, peak in pairs)
        if peak < asked / 2 and asked - peak >= _GIB:
            yield f"asked for {format_size(asked)}, peak {format_size(peak)}; ask for less memory"


def _cpus(jobs: Sequence[Usage]) -> Iterator[str]:
    pairs = [
        (j.cpus, j.cpu_time_s / j.walltime_s)
        for j in _typical(jobs)
        if j.cpus and j.cpu_time_s is not None and j.walltime_s
    ]
    if pairs:
        asked, busy = min(asked for asked, _ in pairs), max(busy for _, busy in pairs)
        if asked > 1 and busy < asked / 2:
            yield f"asked for {asked} CPUs, kept {busy:.1f} busy on average; ask for fewer"


def _time(jobs: Sequence[Usage]) -> Iterator[str]:
    if late := [job.walltime_limit_s or 0 for job in jobs if job.state is State.TIMEOUT]:
        limit = f" with up to {format_duration(max(late))}" if max(late) else ""
        yield f"{len(late):,} timed out{limit}; ask for more time"
        return
    pairs = [(j.walltime_limit_s, j.walltime_s) for j in _typical(jobs) if j.walltime_limit_s and j.walltime_s]
    if pairs:
        asked, longest = min(asked for asked, _ in pairs), max(taken for _, taken in pairs)
        if asked >= 3600 and longest < asked / 4:
            yield f"asked for {format_duration(asked)}, took at most {format_duration(longest)}; ask for less time"
