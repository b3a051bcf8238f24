"""What a source can say about a job."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from itertools import islice
from typing import Any, NamedTuple

from jobwatchd.model.ids import ArrayOf, split_task
from jobwatchd.model.states import Reason, State, Trouble

_MOST_DEPENDENCIES = 200


class Followup(Enum):
    """Whether the next source has to be asked about an end."""

    NONE = auto()
    OPTIONAL = auto()  # it may add to the answer, which stands if it cannot be asked
    REQUIRED = auto()  # the answer is ambiguous, and stands only once no source knows better


@dataclass(slots=True, kw_only=True)
class Observation:
    """One source's record of one job. None means that the source does not say."""

    job_id: str
    source: str
    state: State
    raw_state: str | None = None
    reason: Reason | None = None
    exit_code: int | None = None
    signal: int | None = None
    raw_exit_status: str | None = None
    message: str | None = None
    warning: Trouble | None = None  # never_starts while it waits, or step_failed once it has succeeded

    followup: Followup = Followup.NONE
    guess: bool = False  # any outcome from a later source replaces this one
    supplement: bool = False  # it can add to an earlier source's answer, but is no answer by itself
    never_ran: bool = False  # the last attempt did not start, so an exit status from elsewhere is stale
    stopped: bool = False  # ended from outside, by a delete or a signal that a time limit would also send
    unlimited: bool = False  # it has no time limit, whichever it had before
    zoneless: bool = False  # the times had no zone, so they can be off by a zone's offset
    members: list[str] | None = None  # the ids of an array's tasks
    is_alone: bool = False  # it is in no array, although its id has the form of a task's
    array_index: int | None = None  # a task's, where that is not the number in its id
    by_hand: bool = False  # a person ended it, which its state does not show; so no policy runs it again
    tags: tuple[str, ...] = ()  # by which it can be found from a job that it belongs to
    requeued_at: datetime | None = None  # Slurm moves the submit time here

    full_id: str | None = None
    alias: str | None = None  # another id that means this job. The record also answers a question about that id
    name: str | None = None
    owner: str | None = None
    queue: str | None = None
    account: str | None = None
    submitted_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    runs: int | None = None
    hosts: str | None = None
    work_dir: str | None = None
    stdout_path: str | None = None
    stderr_path: str | None = None
    depends_on: str | None = None  # as `dependencies` writes it
    cpus: int | None = None
    gpus: int | None = None
    walltime_limit_s: int | None = None
    mem_requested_bytes: int | None = None
    walltime_s: int | None = None
    cpu_time_s: int | None = None
    max_rss_bytes: int | None = None
    details: Mapping[str, Any] | None = None

    def array_id(self, array_of: ArrayOf) -> str | None:
        return None if self.is_alone else array_of(self.job_id)

    @property
    def index(self) -> int | None:
        if self.is_alone or self.array_index is not None:
            return self.array_index
        return split_task(self.job_id)[1]


# These hold for a job's whole life, so a later source that lacks one does not erase it.
LASTING_FACTS = (
    "full_id",
    "alias",
    "name",
    "owner",
    "queue",
    "account",
    "runs",
    "work_dir",
    "stdout_path",
    "stderr_path",
    "depends_on",
    "cpus",
    "gpus",
    "walltime_limit_s",
    "mem_requested_bytes",
    "details",
)
USAGE = ("walltime_s", "cpu_time_s", "max_rss_bytes")


class Running(NamedTuple):
    """The figures of a running job that are looked at in every poll, in seconds."""

    used: int | None
    limit: int | None
    cpu: int | None = None


def dependencies(pairs: Iterable[tuple[str, str]]) -> str | None:
    """From each kind, such as afterok, with the stored id of the job that is waited for."""
    return " ".join(f"{kind}:{job_id}" for kind, job_id in islice(pairs, _MOST_DEPENDENCIES)) or None


def read_dependencies(text: str | None) -> list[tuple[str, str]]:
    return [(kind, job_id) for kind, _, job_id in (word.partition(":") for word in (text or "").split())]


class Silence(Enum):
    """Why a source that did answer has no record of a job."""

    ABSENT = auto()  # positive evidence that it does not know the job
    HIDDEN = auto()  # it may know the job, but does not show it to this account
    BEHIND = auto()  # its record stops short of the end, and it is known to catch up
    DROPPED = auto()  # it knows the array but not this task, which happens only to one deleted while waiting


class NotFound(NamedTuple):
    job_id: str
    why: Silence = Silence.ABSENT


Answer = Observation | NotFound


class Ending(NamedTuple):
    """A job that a history says has ended."""

    job_id: str
    owner: str | None = None
    ended_at: datetime | None = None
    is_alone: bool = False

    def array_id(self, array_of: ArrayOf) -> str | None:
        return None if self.is_alone else array_of(self.job_id)
