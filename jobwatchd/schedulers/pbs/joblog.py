"""A job's life as a log tells it. tracejob and the accounting log are both read into these events."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, auto
from signal import SIGTERM
from typing import NamedTuple

from jobwatchd.model.ids import split_task
from jobwatchd.model.observation import Followup, Observation
from jobwatchd.model.states import Reason, State
from jobwatchd.schedulers.pbs import statuses
from jobwatchd.schedulers.pbs.attributes import add_run, declared_tasks, observe, owner_of
from jobwatchd.schedulers.pbs.ids import is_array
from jobwatchd.schedulers.text import from_epoch, integer


class Kind(Enum):
    QUEUED = auto()
    STARTED = auto()
    EXITED = auto()
    REQUEUED = auto()
    DELETED = auto()  # by a person, who is named in `text`
    ABORTED = auto()  # by the server, which may say why in `text`
    SIGNALLED = auto()  # for a delete, so it was running
    DEQUEUED = auto()  # left the server as an ended job


class Event(NamedTuple):
    kind: Kind
    at: datetime
    fields: Mapping[str, str] = {}
    text: str = ""


_RUN_FIELDS = ("start", "end", "exec_host", "exec_vnode", "session", "Exit_status", "resources_used.")


@dataclass(slots=True)
class JobLog:
    full_id: str
    fields: dict[str, str] = field(default_factory=dict)
    first_at: datetime | None = None
    queued_at: datetime | None = None
    started_at: datetime | None = None
    requeued: bool = False  # and not started since
    exit: Event | None = None
    disputed: bool = False
    signalled: bool = False
    delete: Event | None = None
    dequeued_at: datetime | None = None

    @property
    def ended_at(self) -> datetime | None:
        if self.exit:
            return from_epoch(self.exit.fields.get("end") or self.fields.get("end")) or self.exit.at
        return self.delete.at if self.delete else self.dequeued_at

    def is_another_job(self, event: Event) -> bool:
        """Whether this event is of a later job that reuses the id."""
        if "ctime" in event.fields and "ctime" in self.fields:
            return event.fields["ctime"] != self.fields["ctime"]
        ended_at = self.exit.at if self.exit else self.ended_at
        return event.kind is Kind.QUEUED and ended_at is not None and event.at > ended_at

    def add(self, event: Event) -> None:
        kind = event.kind
        self.first_at = self.first_at or event.at
        if kind is Kind.EXITED and self._is_left_over(event):
            self.requeued, self.started_at = True, None
        if kind is Kind.QUEUED:
            self.queued_at = self.queued_at or event.at
        elif kind in (Kind.STARTED, Kind.REQUEUED):
            # Whatever ended the run before no longer counts; Torque logs no status for a rerun of an ended job.
            if self.started_at or self.exit:
                self.fields = {key: value for key, value in self.fields.items() if not key.startswith(_RUN_FIELDS)}
            self.exit = self.delete = self.dequeued_at = None
            self.requeued = kind is Kind.REQUEUED
            self.started_at = None if self.requeued else event.at
        elif kind is Kind.EXITED and self.requeued:
            self.dequeued_at = self.dequeued_at or event.at
        elif kind is Kind.EXITED:
            # One run has one status. Torque lets a user write lines about any job, and either may be such a one.
            statuses_logged = {it.fields.get("Exit_status") for it in (self.exit, event) if it} - {None}
            self.disputed = self.disputed or len(statuses_logged) > 1
            self.exit = event
        elif kind in (Kind.DELETED, Kind.ABORTED):
            # A delete after the end only removes the record. Within one second, lines are in no order.
            if not self.delete and (not self.exit or (event.at - self.exit.at).total_seconds() < 1):
                self.delete = event
        elif kind is Kind.SIGNALLED:
            self.signalled = True
        elif kind is Kind.DEQUEUED:
            self.dequeued_at = self.dequeued_at or event.at
        # Torque writes the status of the run before when it purges a job that was requeued and then deleted.
        if not (self.requeued and kind in (Kind.REQUEUED, Kind.EXITED)):
            self.fields.update(event.fields)

    def _is_left_over(self, end: Event) -> bool:
        """Torque logs no requeue that it decides on itself, but the deleted job's status then comes without usage."""
        is_deleted = self.delete is not None and self.delete.kind is Kind.DELETED and self.exit is None
        is_signal = (integer(end.fields.get("Exit_status")) or 0) > 128
        return is_deleted and not (is_signal or self.signalled or "exec_host" in end.fields or _has_usage(end.fields))

    def observation(self, source: str, verdicts: statuses.Verdicts) -> Observation:
        """Its state is `unknown` if the log stops short of the end."""
        job = observe(self.full_id, source, dict(self.fields), UTC)
        if job.submitted_at is None:
            job.submitted_at, job.zoneless = self.queued_at, True
        job.ended_at = self.ended_at
        if job.ended_at:
            job.state = State.FINISHED
        if is_array(job.job_id):
            job.members = declared_tasks(job.job_id, self.fields)
            return job
        status = integer(self.exit.fields.get("Exit_status")) if self.exit and not self.disputed else None
        if status or (status == 0 and self._shows_a_run()):
            statuses.apply_status(job, status, verdicts, self._elapsed() | self.fields)
        if self.delete:
            self._apply_delete(job, self.delete, verdicts)
        elif self.dequeued_at and self._was_waiting() and split_task(job.job_id)[0]:
            # Torque logs no delete for the tasks of a deleted array. A plain job may have left for another server.
            job.never_ran = True
            statuses.apply_delete(job)
        elif job.signal == SIGTERM and split_task(job.job_id)[0] and verdicts is statuses.TORQUE:
            job.followup = Followup.OPTIONAL  # the server's log of its siblings can show that the array was deleted
        if self.exit or self.started_at:
            add_run(job, self.fields, UTC)
            job.started_at = job.started_at or self.started_at
        return job

    def _elapsed(self) -> dict[str, str]:
        """Torque 2.5 logs no usage."""
        began, ended = from_epoch(self.fields.get("start")) or self.started_at, self.ended_at
        return {"resources_used.walltime": f"{(ended - began).total_seconds():.0f}"} if began and ended else {}

    def _shows_a_run(self) -> bool:
        """A status of 0 is also logged for a job that was deleted while it waited to run again."""
        return bool(self.started_at or _has_usage(self.fields) or from_epoch(self.fields.get("start")))

    def _was_waiting(self) -> bool:
        return self.exit is None and (self.requeued or (self.started_at is None and self.queued_at is not None))

    def _apply_delete(self, job: Observation, delete: Event, verdicts: statuses.Verdicts) -> None:
        job.message = delete.text or job.message
        if delete.kind is Kind.DELETED:
            requestor = owner_of(delete.text)
            job.message = f"deleted by {delete.text}"
            preempted = requestor == "Scheduler" and verdicts is statuses.PBSPRO and self.started_at
            statuses.apply_delete(job, Reason.PREEMPTED if preempted else None)
        elif "execution node" in delete.text:
            job.state, job.reason = State.FAILED, Reason.NODE_FAILURE
        elif job.reason is not Reason.LAUNCH_FAILURE:
            by_dependency = "dependency" in delete.text.lower() or ("depend" in self.fields and not self.started_at)
            statuses.apply_delete(job, Reason.DEPENDENCY if by_dependency else None)
        if self.exit is None:
            job.never_ran = self._was_waiting()
            # Another log may have the exit status, or say why the server gave the job up.
            if not job.never_ran or not delete.text:
                job.followup = Followup.OPTIONAL


def _has_usage(fields: Mapping[str, str]) -> bool:
    return any(key.startswith("resources_used.") for key in fields)


def fold(full_id: str, events: Iterable[Event]) -> Iterator[JobLog]:
    """One log for each job that had this id, oldest first."""
    log = JobLog(full_id)
    for event in events:
        if log.is_another_job(event):
            yield log
            log = JobLog(full_id)
        log.add(event)
    yield log
