"""Outcomes in words, and other people's text made safe to print."""

import re
import signal
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from jobwatchd.model.causes import Cause
from jobwatchd.model.events import GAVE_UP
from jobwatchd.model.ids import format_indices, parse_indices
from jobwatchd.model.job import Job, TaskGroup
from jobwatchd.model.states import FAILURES, Reason, State, Trouble
from jobwatchd.model.units import format_duration, format_size

# Control characters, line separators, and the marks that reorder text on a terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_INDICES_SHOWN, _MAX_IDS_SHOWN = 60, 10

_CAUSES = {
    Reason.OUT_OF_MEMORY: "out of memory",
    Reason.NODE_FAILURE: "node failure",
    Reason.LAUNCH_FAILURE: "could not start",
    Reason.DEPENDENCY: "cancelled by a dependency",
    Reason.PREEMPTED: "preempted",
}
_FROM_A_LOG = {
    Cause.PERMISSION: "permission denied",
    Cause.MEMORY: "out of memory",
    Cause.GPU: "GPU error",
    Cause.SYNTAX: "syntax error",
    Cause.NETWORK: "network error",
    Cause.LICENSE: "licence error",
    Cause.FILESYSTEM: "file system error",
}
WARNINGS = {
    Trouble.NEVER_STARTS: "will not start by itself",
    Trouble.NEAR_TIME_LIMIT: "is near its time limit",
    Trouble.IDLE: "has used almost no CPU for a long time",
    Trouble.STEP_FAILED: "had a step that failed, though its script exited with 0",
}
_SENTENCES: dict[State | Reason, str] = {
    State.UNKNOWN: "not yet seen by any source",
    State.EXITING: "exiting: the script is over, and clean-up or the outcome is pending",
    State.FINISHED: "finished, but no source gives the outcome",
    State.LOST: "lost: no source knows this job",
    Reason.NODE_FAILURE: "failed: its node was lost",
    Reason.LAUNCH_FAILURE: "failed: it could not start",
    Reason.DEPENDENCY: "cancelled: a job that it depends on did not end as required",
    Reason.PREEMPTED: "cancelled: preempted by another job",
}


def printable(text: str) -> str:
    """One line in which control characters are spelled out."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def cause_in_words(kind: Cause) -> str:
    return _FROM_A_LOG.get(kind) or kind.replace("_", " ")


def cause(state: State, reason: Reason | None, exit_code: int | None, from_a_log: Cause | None = None) -> str:
    """A few words, to follow a count or fill a column."""
    if reason:
        return _CAUSES[reason]
    if from_a_log:
        return cause_in_words(from_a_log)
    if state is State.FAILED and exit_code is not None:
        return f"failed with exit code {exit_code}"
    return "timed out" if state is State.TIMEOUT else state.value


def describe(job: Job) -> str:
    """What became of a job, such as `ran out of memory: used 7.9 GiB of 8 GiB`."""
    if job.reason is Reason.OUT_OF_MEMORY:
        used = f": used {format_size(job.max_rss_bytes)}" if job.max_rss_bytes else ""
        limit = f" of {format_size(job.mem_requested_bytes)}" if used and job.mem_requested_bytes else ""
        return f"ran out of memory{used}{limit}"
    if job.state is State.TIMEOUT and job.walltime_limit_s and (job.walltime_s or 0) >= job.walltime_limit_s:
        return f"timed out at its limit of {format_duration(job.walltime_limit_s)}"
    if job.state is State.FAILED and job.signal and not job.reason:
        return f"killed by {_signal_name(job.signal)} (exit code {job.exit_code})"
    return _SENTENCES.get(job.reason or job.state) or cause(job.state, job.reason, job.exit_code)


def describe_with_cause(job: Job) -> str:
    return describe(job) + (f": {cause_in_words(job.cause)}" if job.cause and not job.reason else "")


def describe_tasks(groups: Sequence[TaskGroup]) -> str:
    """Such as `19,812 succeeded; 150 out of memory (17,204-352)`."""
    return "; ".join(describe_groups(groups))


def describe_groups(groups: Iterable[TaskGroup]) -> list[str]:
    """Groups that read the same are one, such as the cancelled tasks that ran and those that waited."""
    alike: dict[tuple[State, str], list[TaskGroup]] = {}
    for group in groups:
        alike.setdefault((group.state, cause(group.state, group.reason, group.exit_code)), []).append(group)
    return [_describe_alike(state, words, same) for (state, words), same in alike.items()]


def _describe_alike(state: State, words: str, groups: Sequence[TaskGroup]) -> str:
    text = f"{sum(group.count for group in groups):,} {words}"
    if state is State.SUCCEEDED or not state.ended:
        return text
    return f"{text} ({first_indices(_all_indices(groups))})"


def first_indices(indices: str) -> str:
    is_long = len(indices) > _MAX_INDICES_SHOWN
    return indices[:_MAX_INDICES_SHOWN].rpartition(",")[0] + ",..." if is_long else indices


def failed_indices(groups: Sequence[TaskGroup]) -> str:
    """Those of the tasks that failed or timed out."""
    return _all_indices([group for group in groups if group.state in FAILURES])


def _all_indices(groups: Sequence[TaskGroup]) -> str:
    if len(groups) == 1:
        return groups[0].indices
    return format_indices(index for group in groups for index in parse_indices(group.indices))


def needs_telling(retry: Mapping[str, Any]) -> bool:
    """Beside a list of the runs, which shows a retry that was submitted."""
    return bool(retry["reason"] or not retry["job_ids"])


def retry_in_words(retry: Mapping[str, Any]) -> str:
    """From an event's field `retry`."""
    if retry["state"] == GAVE_UP:
        return f"The retry policy {retry['policy']} gave up: {retry['reason']}."
    job_ids = retry["job_ids"][:_MAX_IDS_SHOWN]
    where = (
        f"as {', '.join(job_ids)}{', ...' * (job_ids != retry['job_ids'])}"
        if job_ids
        else f"due at {retry['due_at']} UTC"
    )
    rest = f" For some tasks the policy gave up: {retry['reason']}." if retry["reason"] else ""
    return f"A retry is under way: run {retry['run'] + 1} of at most {retry['attempts']}, {where}.{rest}"


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
