"""The server's accounting logs as a source. By default only root can read them."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from jobwatchd.model.batches import batched
from jobwatchd.model.observation import Answer, NotFound, Observation, Silence
from jobwatchd.model.states import State
from jobwatchd.model.tracked import Tracked
from jobwatchd.processes import now
from jobwatchd.schedulers.base import Ending, History, Owners, Site, Source, or_absent
from jobwatchd.schedulers.pbs import statuses
from jobwatchd.schedulers.pbs.accounting_index import AccountingIndex, job_number
from jobwatchd.schedulers.pbs.accounting_records import RECORD_START, parse
from jobwatchd.schedulers.pbs.attributes import owner_of
from jobwatchd.schedulers.pbs.ids import array_or_job, is_array, short_id
from jobwatchd.schedulers.pbs.joblog import Event, JobLog, Kind
from jobwatchd.schedulers.runner import Outage, Unavailable
from jobwatchd.schedulers.text import Unreadable

# Tasks submitted further apart than this belong to two arrays that had the same id.
_ONE_SUBMISSION = timedelta(hours=1)


class Accounting(Source, History):
    name = "accounting"
    to_enable = "an admin can let this account read accounting_dir, or a copy of it"

    def __init__(self, site: Site, folder: Path, verdicts: statuses.Verdicts) -> None:
        super().__init__(site)
        self._folder = folder
        self._verdicts = verdicts

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        with self._index() as index:
            logs = self._logs(index, {job.job_id for job in jobs})
            unlogged = {array_or_job(job.job_id) for job in jobs if job.job_id not in logs}
            deleted = self._deleted_arrays(index, set(filter(is_array, unlogged)))
        tasks: dict[str, list[JobLog]] = {}
        for job_id, generations in logs.items():
            if (array_id := array_or_job(job_id)) != job_id:
                tasks.setdefault(array_id, []).extend(generations)
        for job in jobs:
            if job.job_id not in logs and not job.started_at and array_or_job(job.job_id) in deleted:
                yield NotFound(job.job_id, Silence.DROPPED)
                continue
            try:
                found = [log.observation(self.name, self._verdicts) for log in logs.get(job.job_id, ())]
                if is_array(job.job_id) and not any(seen.members for seen in found):
                    found += self._arrays(job.job_id, tasks.get(job.job_id, ()))
            except Unreadable as error:
                self.site.warn_unreadable(self.name, job.job_id, error)
                continue
            yield from or_absent(job, [seen for seen in found if seen.state.ended or seen.members])

    def endings(self, owners: Owners, since: datetime) -> Iterator[Ending]:
        with self._index() as index:
            deleted = set()
            for full_id, event in self._events(text for text in index.undiscovered() if _may_be_an_end(text)):
                owner = owner_of(event.fields.get("owner") or event.fields.get("user"))
                if event.kind is not Kind.EXITED:
                    deleted.add(short_id(full_id))
                elif owners is None or owner in owners:
                    yield Ending(short_id(full_id), owner, event.at)
            # D and A records name no owner, and a job that never ran gets no E record.
            for batch in batched(sorted(deleted), 10_000):
                logs = self._logs(index, set(batch))
                for job_id in batch:
                    log = logs[job_id][-1]
                    if log.exit is None and (owners is None or _owner(log) in owners):
                        yield Ending(job_id, None, log.ended_at)
            index.mark_discovered()

    @contextmanager
    def _index(self) -> Iterator[AccountingIndex]:
        try:
            index = AccountingIndex(
                self._folder, self.site.notes, lambda name: self.site.warn("a log is damaged", file=name)
            )
            index.catch_up(now() - self.site.config.lookback - timedelta(days=1))
            yield index
        except (PermissionError, FileNotFoundError, NotADirectoryError) as error:
            # A single file that vanishes was being rotated.
            kind = Outage if isinstance(error, FileNotFoundError) and self._folder.is_dir() else Unavailable
            raise kind(f"cannot read {error.filename}: {error.strerror}") from None
        except (OSError, EOFError, zlib.error) as error:
            raise Outage(f"cannot read the accounting logs in {self._folder}: {error}") from None

    def _logs(self, index: AccountingIndex, job_ids: set[str]) -> dict[str, list[JobLog]]:
        """For each of these jobs, and each task of these arrays, a log for every job that had the id."""
        numbers = {number for job_id in job_ids if (number := job_number(job_id)) is not None}
        wanted = (text for text in index.records_of(numbers) if _names_one_of(text, job_ids))
        logs: dict[str, list[JobLog]] = {}
        for full_id, event in self._events(wanted):
            generations = logs.setdefault(short_id(full_id), [])
            if not generations or generations[-1].is_another_job(event):
                generations.append(JobLog(full_id))
            generations[-1].add(event)
        return logs

    def _deleted_arrays(self, index: AccountingIndex, array_ids: set[str]) -> set[str]:
        """PBS Pro logs nothing for a waiting subjob. That proves it never ran only if the log has the whole array."""
        logs = self._logs(index, array_ids) if array_ids else {}
        return {
            array_id
            for array_id in array_ids & logs.keys()
            if all(log.queued_at and log.delete and log.delete.kind is Kind.DELETED for log in logs[array_id])
        }

    def _events(self, records: Iterable[str]) -> Iterator[tuple[str, Event]]:
        for text in records:
            try:
                if parsed := parse(text, self.site.config.timezone):
                    yield parsed
            except Unreadable as error:
                self.site.warn_unreadable(self.name, text[:19], error)

    def _arrays(self, array_id: str, tasks: Iterable[JobLog]) -> list[Observation]:
        """Torque writes no record for an array, but a Q record for each of its tasks."""
        arrays: list[Observation] = []
        for log in tasks:
            task = log.observation(self.name, self._verdicts)
            if not arrays or _submitted_apart(arrays[-1], task):
                arrays.append(Observation(job_id=array_id, source=self.name, state=State.UNKNOWN, members=[]))
            array = arrays[-1]
            if array.submitted_at is None or (array.zoneless and not task.zoneless):
                array.submitted_at, array.zoneless = task.submitted_at, task.zoneless
            array.owner, array.queue = array.owner or task.owner, task.queue
            array.name = array.name or (task.name and task.name.rpartition("-")[0])
            if array.members is not None:
                array.members.append(task.job_id)
        return arrays


def _submitted_apart(array: Observation, task: Observation) -> bool:
    if array.submitted_at is None or task.submitted_at is None:
        return False
    slack = _ONE_SUBMISSION if array.zoneless == task.zoneless else timedelta(days=1)
    return abs(task.submitted_at - array.submitted_at) > slack


def _may_be_an_end(text: str) -> bool:
    match = RECORD_START.match(text)
    return match is not None and match[2] in "EDA"


def _names_one_of(text: str, job_ids: set[str]) -> bool:
    match = RECORD_START.match(text)
    return match is not None and (short_id(match[3]) in job_ids or array_or_job(short_id(match[3])) in job_ids)


def _owner(log: JobLog) -> str | None:
    """Torque names no owner before a job starts, but only the owner or an operator can delete it."""
    requestor = log.delete.text if log.delete and log.delete.kind is Kind.DELETED else None
    return owner_of(log.fields.get("owner") or log.fields.get("user") or requestor)
