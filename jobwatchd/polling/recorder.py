"""Committing decisions: a job's row, its transition and its event go in together."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime

from jobwatchd.model.batches import batched
from jobwatchd.model.ids import is_component
from jobwatchd.model.job import FROM_ITS_TASKS
from jobwatchd.model.observation import Observation
from jobwatchd.model.origins import Origin
from jobwatchd.model.states import State, Trouble
from jobwatchd.model.tracked import Decision, Tracked
from jobwatchd.processes import Clock
from jobwatchd.rules.news import Watching, is_witnessed
from jobwatchd.rules.rollup import roll_up
from jobwatchd.store import Connection, arrays, changes, events, polling, queries, warnings, watchlist
from jobwatchd.store.formats import MAX_BOUND

# Short transactions let other commands in between. A multiple, so that no statement is built for a few rows left over.
_PER_TRANSACTION = 2 * MAX_BOUND

Writer = Callable[[], AbstractContextManager[Connection]]
Step = tuple[Tracked, Observation]


class Recorder:
    def __init__(
        self,
        cluster: str,
        write: Writer,
        clock: Clock,
        watching: Watching | None,
        on_steps: Callable[[Sequence[Step]], None] = lambda steps: None,
    ) -> None:
        """Without `watching`, as for an import, nothing is news."""
        self._cluster = cluster
        self._write = write
        self._clock = clock
        self._watching = watching
        self._on_steps = on_steps

    def commit(self, decisions: Iterable[Decision]) -> None:
        for batch in batched(filter(_changes_something, decisions), _PER_TRANSACTION):
            with self._write() as connection:
                steps = self.record(connection, batch)
            self._on_steps(steps)

    def confirm(self, verified: Sequence[Tracked]) -> None:
        """These ended jobs were tracked again, and their ids are still theirs."""
        for batch in batched(verified, _PER_TRANSACTION):
            with self._write() as connection:
                standings = changes.standings(connection, [job.id for job in batch])
                unannounced = [
                    job
                    for job in polling.by_row_id(connection, standings)
                    if job.state.ended and not job.superseded
                    and standings[job.id].origin is Origin.EXPLICIT and not standings[job.id].announced
                ]  # fmt: skip
                _announce(connection, unannounced, self._clock.now())
                watchlist.set_on(connection, [job.id for job in unannounced], announced=True)
                changes.mark_verified(connection, batch)

    def warn_of_stranded(self, row_ids: Sequence[int]) -> None:
        for batch in batched(row_ids, _PER_TRANSACTION):
            with self._write() as connection:
                watchlist.set_on(connection, batch, warning=Trouble.NEVER_STARTS)
                parents = {job.parent for job in polling.by_row_id(connection, batch) if job.parent}
                watchlist.set_on(connection, parents, stale=True)
                warnings.announce(connection, batch, self._clock.now())

    def roll_up_arrays(self, stale: Mapping[int, bool]) -> None:
        for batch in batched(stale, 100):
            with self._write() as connection:
                counts = queries.task_counts(connection, batch)
                parents = polling.by_row_id(connection, counts)
                decisions = [_rolled_up(connection, job, roll_up(counts[job.id]), stale[job.id]) for job in parents]
                steps = self.record(connection, decisions)
                for parent in (it.job for it in decisions if it.observation is None):
                    is_news = self._watching is not None and not parent.state.ended
                    warnings.roll_up(connection, parent.id, parent.warning, self._clock.now(), is_news=is_news)
                watchlist.set_on(connection, batch, stale=False)
            self._on_steps(steps)

    def record(self, connection: Connection, decisions: Sequence[Decision]) -> list[Step]:
        standings = changes.standings(connection, [decision.job.id for decision in decisions])
        # A job may have been forgotten or imported while its sources were being asked.
        decisions = [d for d in decisions if d.job.id in standings and standings[d.job.id].state is d.job.state]
        rows, steps, news, warned, arrays_changed = [], [], [], [], []
        for decision in decisions:
            job, seen = decision.job, decision.observation
            if seen is None:
                continue
            standing = standings[job.id]
            is_news = self._watching is not None and self._watching.is_news(seen, seen.owner or job.owner, standing)
            if changes.is_step(job, seen):
                steps.append((job, seen))
                if is_news:
                    news.append(job)
            if job.is_array:
                arrays_changed.append((job, is_news))
            elif seen.warning and is_news:
                warned.append(job.id)
            announced = seen.state.ended and is_news and (job.parent is None or standing.origin is Origin.EXPLICIT)
            rows.append((decision, seen, is_witnessed(seen, standing), announced))
        changes.write_observations(connection, rows, self._clock.now())
        changes.write_stamps(connection, [d for d in decisions if d.observation is None and _restamps(d)])
        changes.write_doubts(connection, decisions)
        warnings.announce(connection, warned, self._clock.now())
        for array, is_news in arrays_changed:
            warnings.roll_up(connection, array.id, None, self._clock.now(), is_news=is_news)
        _announce(connection, news, self._clock.now())
        return steps


def _announce(connection: Connection, jobs: Sequence[Tracked], at: datetime) -> None:
    plain, whole_arrays = ([job.id for job in jobs if job.is_array == wanted] for wanted in (False, True))
    events.add_changes(connection, plain, whole_arrays, at)


def _restamps(decision: Decision) -> bool:
    return decision.stamp is not None and decision.stamp != decision.job.stamp


def _changes_something(decision: Decision) -> bool:
    return decision.observation is not None or decision.doubt != decision.job.doubt or _restamps(decision)


def _rolled_up(connection: Connection, parent: Tracked, state: State, counted: bool) -> Decision:
    if state.ended and not counted:
        state = State.EXITING  # a source may yet name more tasks
    if state is State.UNKNOWN or (state is parent.state and not state.ended):
        return Decision(parent)
    span = arrays.span(connection, parent.id)
    seen = Observation(
        job_id=parent.job_id,
        source=FROM_ITS_TASKS,
        state=state,
        started_at=span.first_start,
        ended_at=span.last_end if state.ended else None,
        runs=span.most_runs,
    )
    leader = arrays.first_task(connection, parent.id) if state.ended else None
    # A heterogeneous job has one script, which runs in its first component.
    if leader and is_component(leader.job_id) and leader.state in (state, State.TIMEOUT):
        seen.state, seen.reason = leader.state, leader.reason
        seen.exit_code, seen.signal = leader.exit_code, leader.signal
    ended_again = parent.ended_at and span.last_end and span.last_end > parent.ended_at
    return Decision(parent, seen if seen.state is not parent.state or ended_again else None)
