"""What the polling rules remember about a job, and what they decide."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from jobwatchd.model.moment import Moment
from jobwatchd.model.observation import Observation
from jobwatchd.model.origins import Origin
from jobwatchd.model.states import State, Trouble

IDLE_IN_STAMP = " idle "  # followed by the run time and the CPU time at which the job last worked


@dataclass(frozen=True, slots=True)
class Doubt:
    """An answer that is not enough to end a job, or to close the matter."""

    verdict: State | None  # what the job becomes if the answer stays the same; None while a source is missing
    since: Moment
    asked_at: datetime
    outcome: Observation | None = None  # the best answer so far, which its source may soon forget
    recheck_at: datetime | None = None  # when to look again for the outcome of a lost or finished job


class Awaiting(Enum):
    """What a row is waiting for. `Tracked.awaiting` gives the first case that applies."""

    OLD_OUTCOME = auto()  # open, but a newer job has its id, so only the histories can still tell
    VERIFICATION = auto()  # it has ended and was tracked again: its id may mean a newer job or a new run
    CORRECTION = auto()  # its end was only inferred, and a source may yet turn up the true one
    NOTHING = auto()  # it has ended
    GRACE = auto()  # no source gave an outcome, and that answer has to last before it counts
    TASKS = auto()  # an open array, whose state follows from its tasks
    SOURCE = auto()  # one that it needs could not be asked
    CHANGE = auto()  # any other open job, seen or not


@dataclass(slots=True)
class Tracked:
    """The part of a job's row that deciding needs."""

    id: int
    job_id: str
    state: State
    tracked_at: datetime
    full_id: str | None = None
    alias: str | None = None
    parent: int | None = None
    name: str | None = None
    owner: str | None = None
    source: str | None = None
    submitted_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    hosts: str | None = None
    stdout_path: str | None = None
    stderr_path: str | None = None
    runs: int | None = None
    walltime_limit_s: int | None = None
    warning: Trouble | None = None
    changed_at: datetime | None = None  # by our clock
    zoneless: bool = False  # of submitted_at
    not_before: datetime | None = None  # a record from before this is of an older job with the same id
    stamp: str | None = None
    superseded: bool = False
    is_array: bool = False
    cancel_requested: bool = False
    verify_since: datetime | None = None
    doubt: Doubt | None = None

    @classmethod
    def rowless(cls, job_id: str, at: datetime, **values: Any) -> "Tracked":
        """To ask about a job, or decide on it, that need not be in the database."""
        return cls(id=0, job_id=job_id, state=State.UNKNOWN, tracked_at=at, **values)

    @property
    def awaiting(self) -> Awaiting:
        if self.superseded and not self.state.ended:
            return Awaiting.OLD_OUTCOME
        if self.verify_since:
            return Awaiting.VERIFICATION
        if self.state.ended:
            return Awaiting.CORRECTION if self.doubt else Awaiting.NOTHING
        if self.doubt and self.doubt.verdict:
            return Awaiting.GRACE
        if self.is_array or self.job_id.endswith("[]"):
            return Awaiting.TASKS
        return Awaiting.SOURCE if self.doubt else Awaiting.CHANGE


class Standing(NamedTuple):
    """What other commands can change while a poll is asking."""

    state: State
    origin: Origin
    witnessed: bool
    announced: bool
    array_origin: Origin | None


class Decision(NamedTuple):
    """What to write for one job. Without an observation its state stays."""

    job: Tracked
    observation: Observation | None = None
    doubt: Doubt | None = None
    stamp: str | None = None
