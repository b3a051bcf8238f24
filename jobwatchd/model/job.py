"""The rows of the public tables, as Python values."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from jobwatchd.model.causes import Cause
from jobwatchd.model.states import Reason, State, Trouble

FROM_ITS_TASKS = "tasks"  # the `source` of an array


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """A row of `jobs`, and its tags. Times are aware and in UTC."""

    id: int
    cluster: str
    job_id: str
    full_id: str | None
    parent: int | None
    array_index: int | None
    name: str | None
    owner: str | None
    queue: str | None
    account: str | None
    state: State
    reason: Reason | None
    exit_code: int | None
    signal: int | None
    raw_state: str | None
    raw_exit_status: str | None
    message: str | None
    source: str | None
    tracked_at: datetime
    submitted_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    runs: int | None
    hosts: str | None
    work_dir: str | None
    stdout_path: str | None
    stderr_path: str | None
    cpus: int | None
    walltime_limit_s: int | None
    mem_requested_bytes: int | None
    walltime_s: int | None
    cpu_time_s: int | None
    max_rss_bytes: int | None
    details: dict[str, Any] | None
    cause: Cause | None = None
    cause_text: str | None = None
    warning: Trouble | None = None
    gpus: int | None = None
    rerun_of: int | None = None
    tags: tuple[str, ...] = ()


JobRef = Job | str | int
JOB_COLUMNS = tuple(field.name for field in fields(Job) if field.name != "tags")


@dataclass(frozen=True, slots=True, kw_only=True)
class Transition:
    """A row of `transitions`, with its job's cluster and id."""

    id: int
    job: int
    cluster: str
    job_id: str
    from_state: State | None
    to_state: State
    reason: Reason | None
    exit_code: int | None
    observed_at: datetime
    occurred_at: datetime | None
    source: str | None
    raw_state: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskGroup:
    """The tasks of one array that share a state, a reason and an exit code."""

    state: State
    reason: Reason | None
    exit_code: int | None
    count: int
    indices: str


def error_log_of(job: Job) -> str | None:
    return job.stderr_path or job.stdout_path


def format_time(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M:%S")


def plain(row: Any) -> dict[str, Any]:
    """A dataclass as values that JSON can hold. Times are written as in the database."""
    values = {field.name: getattr(row, field.name) for field in fields(row)}
    return {name: format_time(value) if isinstance(value, datetime) else value for name, value in values.items()}
