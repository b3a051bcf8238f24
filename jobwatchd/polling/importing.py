"""Storing history from files. It fires no hook, and leaves alone the jobs that are being watched."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from jobwatchd.model.ids import ArrayOf
from jobwatchd.model.observation import Observation
from jobwatchd.model.origins import Origin
from jobwatchd.model.states import LAST_RESORTS, OUTCOMES, State
from jobwatchd.model.tracked import Decision, Tracked
from jobwatchd.polling.aliases import lead_to_row
from jobwatchd.polling.recorder import Recorder
from jobwatchd.processes import Clock, now
from jobwatchd.rules.decide import settle
from jobwatchd.rules.identity import ROUNDING, Match, is_later_run, match, nearest_zone_offset
from jobwatchd.store import Connection, aliases, arrays, changes, polling, watchlist
from jobwatchd.store.database import Database

_PER_TRANSACTION = 400  # each is held with all its details
_ONE_ARRAY = timedelta(days=7)


class Importer:
    def __init__(self, cluster: str, database: Database, *, moves_submit_time: bool, array_of: ArrayOf) -> None:
        self._array_of = array_of
        self._moves_submit_time = moves_submit_time
        self._cluster = cluster
        self._database = database
        self._recorder = Recorder(cluster, database.write, Clock(), None)
        self._parents: dict[int, str] = {}
        self._incomplete: set[str] = set()  # arrays that have more tasks than the files name
        self.counts = Counter({"imported": 0, "already_known": 0, "not_ended": 0})

    def run(self, history: Iterable[Observation]) -> None:
        declared: list[Observation] = []
        self._store_all(self._jobs(history, declared))
        # Only now is it clear which declared tasks have no record of their own.
        for array in declared:
            self._store_all(_without_records(array), declaration=array)
        whole = {row for row, array_id in self._parents.items() if array_id not in self._incomplete}
        with self._database.write() as connection:
            watchlist.set_on(connection, whole, counted=True)
            stale = arrays.stale(connection, self._cluster)
        self._recorder.roll_up_arrays({parent: True for parent in stale if parent in whole})

    def _jobs(self, history: Iterable[Observation], declared: list[Observation]) -> Iterator[Observation]:
        for seen in history:
            if seen.job_id.endswith("[]"):
                declared.append(seen)
            elif seen.members is not None:
                self._incomplete.add(seen.job_id)
            elif seen.state.ended:
                yield settle(Tracked.rowless(seen.job_id, now()), seen)
            else:
                self.counts["not_ended"] += 1
                # Without a row for this task, its array would pass for ended.
                if seen.array_id(self._array_of):
                    yield replace(seen, state=State.UNKNOWN)

    def _store_all(self, history: Iterable[Observation], declaration: Observation | None = None) -> None:
        batch: dict[str, Observation] = {}
        for seen in history:
            if seen.job_id in batch or len(batch) == _PER_TRANSACTION:
                self._store(batch, declaration)
                batch = {}
            batch[seen.job_id] = seen
        self._store(batch, declaration)

    def _store(self, batch: dict[str, Observation], declaration: Observation | None) -> None:
        with self._database.write() as connection:
            batch = self._under_own_ids(connection, batch)
            known: dict[str, list[Tracked]] = {}
            array_ids = {array_id for seen in batch.values() if (array_id := seen.array_id(self._array_of))}
            for job in polling.generations(connection, self._cluster, {*batch, *array_ids}):
                known.setdefault(job.job_id, []).append(job)
            origins = changes.standings(connection, [job.id for jobs in known.values() for job in jobs])
            watched = {row for row, it in origins.items() if not it.state.ended and it.origin is not Origin.IMPORTED}
            decisions: list[Decision] = []
            fresh: list[Decision] = []
            descriptions: dict[int, Observation] = {}
            for seen in batch.values():
                own, parent = self._same(known.get(seen.job_id, ()), seen), self._parent(connection, seen, known)
                is_watched = (own and own.id in watched) or (parent and parent.id in watched)
                if parent and not is_watched:
                    self._parents[parent.id] = parent.job_id
                    if parent.id not in descriptions or seen.name:
                        descriptions[parent.id] = declaration or _as_array(seen, parent)
                    if own and own.parent is None:
                        arrays.attach(connection, parent.id, [own.id])
                is_imported = own is not None and origins[own.id].origin is Origin.IMPORTED
                if is_watched or (own and not (_adds_to(own, seen) or (is_imported and _dates(own, seen)))):
                    self.counts["already_known"] += seen.state.ended and declaration is None
                elif own:
                    decisions.append(Decision(own, seen))
                else:
                    job = Tracked.rowless(seen.job_id, now())
                    job.superseded = self._is_old(connection, known.get(seen.job_id, ()), seen)
                    if parent:
                        job.parent, job.superseded = parent.id, job.superseded or parent.superseded
                    fresh.append(Decision(job, seen))
            watchlist.add_imported(connection, self._cluster, [decision.job for decision in fresh])
            for row, description in descriptions.items():
                arrays.describe(connection, row, description)
            self._recorder.record(connection, decisions + fresh)
        self.counts["imported"] += sum(bool(d.observation and d.observation.state.ended) for d in decisions + fresh)

    def _under_own_ids(self, connection: Connection, batch: dict[str, Observation]) -> dict[str, Observation]:
        """A job can have a second id, which is all that a record or an ended row may know it by."""
        by_alias = {seen.alias: seen for seen in batch.values() if seen.alias}
        for job in polling.current(connection, self._cluster, by_alias).values():
            if job.state.ended and not job.is_array and match(job, by_alias[job.job_id]) is Match.SAME:
                lead_to_row(connection, self._cluster, job, by_alias[job.job_id], now())
        rows = {it.row: alias for alias, it in aliases.find(connection, self._cluster, batch).items()}
        known = {rows[job.id] for job in polling.by_row_id(connection, rows) if self._same([job], batch[rows[job.id]])}
        self.counts["already_known"] += sum(batch[job_id].state.ended for job_id in known)
        return {job_id: seen for job_id, seen in batch.items() if job_id not in known}

    def _parent(self, connection: Connection, task: Observation, known: dict[str, list[Tracked]]) -> Tracked | None:
        array_id = task.array_id(self._array_of)
        if array_id is None:
            return None
        generations = known.setdefault(array_id, [])
        if parent := self._same([replace(job, is_array=True) for job in generations], task):
            return parent
        parent = Tracked.rowless(array_id, now(), is_array=True)
        parent.superseded = self._is_old(connection, generations, task)
        watchlist.add_imported(connection, self._cluster, [parent])
        arrays.describe(connection, parent.id, _as_array(task, parent))
        known[array_id] = polling.generations(connection, self._cluster, [array_id])
        return parent

    @staticmethod
    def _is_old(connection: Connection, others: Iterable[Tracked], seen: Observation) -> bool:
        """Whether a newer job has this id. If an older one has it, that one gives it up."""
        current = next((job for job in others if not job.superseded), None)
        if current and match(current, seen) is Match.NEWER:
            watchlist.supersede(connection, [current.id])
            return False
        return current is not None

    def _same(self, generations: Sequence[Tracked], seen: Observation) -> Tracked | None:
        """A record without times means the newest job that it fits."""
        jobs = sorted(generations, key=lambda job: job.superseded) if len(generations) > 1 else generations
        same = next((job for job in jobs if match(job, seen) is Match.SAME), None)
        if same is None and self._moves_submit_time:
            return next((job for job in jobs if _is_other_run(job, seen)), None)
        return same


def _is_other_run(job: Tracked, seen: Observation) -> bool:
    """Whether a requeue explains the two submit times. A file need not have a job's first run."""
    if not (job.submitted_at and seen.submitted_at) or (job.owner and seen.owner and job.owner != seen.owner):
        return False
    # An array's row has no end until all its tasks are in, and no id comes round again so soon.
    slack = _ONE_ARRAY if job.is_array or job.parent else ROUNDING
    our_end, their_end = job.ended_at or job.submitted_at, seen.ended_at or seen.submitted_at
    return seen.submitted_at <= our_end + slack and job.submitted_at <= their_end + slack


def _as_array(task: Observation, array: Tracked) -> Observation:
    """What a task adds to its array's row. Torque adds the index to each task's name."""
    suffix = f"-{task.index}" if task.job_id.endswith("]") else ""
    return replace(
        task,
        name=task.name and task.name.removesuffix(suffix),
        submitted_at=None if array.submitted_at else task.submitted_at,
    )


def _dates(job: Tracked, seen: Observation) -> bool:
    """Whether the record gives its times to a job that was imported without them."""
    return job.submitted_at is None and seen.state in OUTCOMES and bool(seen.submitted_at and seen.ended_at)


def _adds_to(job: Tracked, seen: Observation) -> bool:
    if not job.state.ended:
        return seen.state.ended
    return (
        seen.state in OUTCOMES
        and not seen.guess
        and (job.state in LAST_RESORTS or is_later_run(job, _aligned(seen, job)))
    )


def _aligned(seen: Observation, job: Tracked) -> Observation:
    """A file that was saved in another zone must not make a known requeue look like one after the end."""
    if not ((seen.zoneless or job.zoneless) and seen.requeued_at and seen.submitted_at and job.submitted_at):
        return seen
    offset = nearest_zone_offset(seen.submitted_at - job.submitted_at)
    return replace(seen, requeued_at=seen.requeued_at - max(offset, timedelta()))


def _without_records(array: Observation) -> Iterator[Observation]:
    """A task that never ran leaves no record: it is cancelled if its array was deleted, else its outcome is unknown."""
    for job_id in array.members or ():
        yield Observation(
            job_id=job_id,
            source=array.source,
            state=array.state if array.state.ended else State.UNKNOWN,
            guess=True,
            owner=array.owner,
            submitted_at=array.submitted_at,
            ended_at=array.ended_at,
            zoneless=array.zoneless,
        )
