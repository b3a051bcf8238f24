"""Giving rows to jobs that have none: discovered jobs, the tasks of arrays, and jobs that reuse an id."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from jobwatchd.model.batches import batched
from jobwatchd.model.ids import ArrayOf
from jobwatchd.model.observation import Ending, Observation
from jobwatchd.model.origins import Forgotten, Origin
from jobwatchd.model.tracked import Tracked
from jobwatchd.polling.survey import Scope
from jobwatchd.processes import Clock
from jobwatchd.rules.decide import Findings
from jobwatchd.rules.identity import Match, match
from jobwatchd.rules.returning import ended_as_forgotten, has_ended_again, not_before, was_forgotten
from jobwatchd.store import Connection, aliases, arrays, changes, polling, watchlist

_TASKS_AT_ONCE = 20_000


class Admitted(NamedTuple):
    jobs: set[str]  # these now have a row for the job that was seen
    uncounted_arrays: list[str]


class Admission:
    def __init__(self, cluster: str, scope: Scope, clock: Clock, array_of: ArrayOf) -> None:
        self._array_of = array_of
        self._clock = clock
        self._cluster = cluster
        self._scope = scope

    def admit(self, connection: Connection, strangers: Sequence[Observation]) -> Admitted:
        families: dict[str, list[Observation]] = {}
        for seen in strangers:
            families.setdefault(seen.array_id(self._array_of) or seen.job_id, []).append(seen)
        rows = polling.current(connection, self._cluster, {*families, *(seen.job_id for seen in strangers)})
        forgotten = watchlist.forgotten_ones(connection, self._cluster, {*families, *(s.job_id for s in strangers)})
        admitted: set[str] = set()
        plain: list[str] = []
        uncounted: list[str] = []
        for head_id, family in families.items():
            head, first = rows.get(head_id), family[0]
            is_array = first.job_id != head_id
            relation = match(replace(head, is_array=is_array), first) if head else Match.NEWER
            if relation is Match.OLDER:
                continue
            origin = Origin.DISCOVERED
            if relation is Match.NEWER:
                if not self._is_wanted(first, head, forgotten.get(head_id)):
                    continue
                origin = self._replace(connection, head) if head else origin
            if is_array:
                tasks = [seen for seen in family if not was_forgotten(seen, forgotten.get(seen.job_id))]
                if tasks and not self._admit_tasks(connection, head_id, tasks, rows, origin):
                    uncounted.append(head_id)
                admitted.update(seen.job_id for seen in tasks)
            elif head:
                watchlist.add(
                    connection, self._cluster, [head_id], origin, self._clock.now(), not_before=not_before(first)
                )
                admitted.add(head_id)
            else:
                plain.append(head_id)
        watchlist.add(connection, self._cluster, plain, Origin.DISCOVERED, self._clock.now())
        return Admitted(admitted.union(plain), uncounted)

    def count(self, connection: Connection, array: Findings, ending: Collection[int]) -> list[str]:
        """Gives every task that a source names a row, and returns the new ones. Only a complete count lets it end.

        `ending` has the rows of its open tasks whose ends are about to be written.
        """
        parent, seen = array.job, array.seen
        if not changes.standings(connection, [parent.id]):
            return []
        to_ask: list[str] = []
        has_new = False
        unnamed = 0 if parent.superseded else arrays.open_tasks(connection, parent.id) - len(ending)
        for members in batched((seen and seen.members) or (), _TASKS_AT_ONCE):
            known = polling.current(connection, self._cluster, members)
            new = [job_id for job_id in members if job_id not in known or known[job_id].parent != parent.id]
            has_new |= bool(new)
            unnamed -= sum(
                it.parent == parent.id and not it.state.ended and it.id not in ending for it in known.values()
            )
            if seen and new and not parent.superseded:
                self._drop_older(connection, known.values(), seen)
                rows = self._add_tasks(connection, parent.id, new, seen)
                to_ask += [job_id for job_id, row in rows.items() if job_id not in known or known[job_id].id != row]
        # A source that has yet to hear of a task that is known to exist may lack others too.
        complete = array.complete and unnamed <= 0
        # While a source is down the count is repeated in every poll, and must then write nothing.
        if seen and (has_new or complete):
            arrays.describe(connection, parent.id, seen)
        if complete:
            watchlist.set_on(connection, [parent.id], counted=True, stale=True)
        return to_ask

    def admit_endings(self, connection: Connection, endings: Sequence[Ending], since: datetime) -> list[str]:
        """Returns the ids to ask about. They get `unknown` rows at once, in case they cannot be asked about now."""
        heads = {ending.job_id: ending.array_id(self._array_of) or ending.job_id for ending in endings}
        rows = polling.current(connection, self._cluster, {*heads, *heads.values()})
        forgotten = watchlist.forgotten_ones(connection, self._cluster, {*heads, *heads.values()})
        aliased = aliases.find(connection, self._cluster, heads.keys() - rows.keys())
        new: dict[str | None, list[str]] = {}
        recount: set[str] = set()
        verify: set[str] = set()
        for ending in endings:
            if (known := aliased.get(ending.job_id)) and known.ended_at and known.ended_at == ending.ended_at:
                continue
            head_id = heads[ending.job_id]
            row, head = rows.get(ending.job_id), rows.get(head_id)
            if (
                head is None
                and not ended_as_forgotten(ending, forgotten.get(head_id))
                and (row is None or head_id != ending.job_id)
            ):
                new.setdefault(ending.owner, []).append(head_id)
            elif row and has_ended_again(row, ending, since):
                verify.update(job for job in (row.job_id, head_id) if job in rows)
            elif row is None and head and ending.job_id not in forgotten:
                (verify if head.state.ended else recount).add(head_id)
        for owner, job_ids in new.items():
            watchlist.add(connection, self._cluster, job_ids, Origin.DISCOVERED, self._clock.now(), owner=owner)
        watchlist.verify(connection, [rows[job_id].id for job_id in verify], self._clock.now())
        return [*(job for ids in new.values() for job in ids), *verify, *recount]

    def _is_wanted(self, seen: Observation, holder: Tracked | None, forgotten: Forgotten | None) -> bool:
        """Somebody else's job does not inherit a watch along with the id."""
        if holder and (holder.verify_since or holder.owner == seen.owner):
            return True
        return seen.owner in self._scope and not was_forgotten(seen, forgotten)

    def _replace(self, connection: Connection, old: Tracked) -> Origin:
        """A `track` of an ended job's id meant the newer job."""
        standing = changes.standings(connection, [old.id])[old.id]
        watchlist.supersede(connection, [old.id])
        return Origin.EXPLICIT if old.verify_since and standing.origin is Origin.EXPLICIT else Origin.DISCOVERED

    def _admit_tasks(
        self,
        connection: Connection,
        array_id: str,
        tasks: Sequence[Observation],
        rows: dict[str, Tracked],
        origin: Origin,
    ) -> bool:
        """Returns whether the array has been counted."""
        parent = watchlist.add(connection, self._cluster, [array_id], origin, self._clock.now())[array_id]
        # A row here is of an older job, unless `submit` or `track` added it while the poll was reading.
        older = [row.id for seen in tasks if (row := rows.get(seen.job_id)) and match(row, seen) is Match.NEWER]
        watchlist.supersede(connection, older)
        self._add_tasks(connection, parent, [seen.job_id for seen in tasks], tasks[0])
        arrays.describe(connection, parent, tasks[0])
        return not polling.uncounted_arrays(connection, [parent])

    def _add_tasks(
        self, connection: Connection, parent: int, job_ids: Sequence[str], like: Observation
    ) -> dict[str, int]:
        values = {"parent": parent, "owner": like.owner, "not_before": not_before(like)}
        rows = watchlist.add(connection, self._cluster, job_ids, Origin.DISCOVERED, self._clock.now(), **values)
        arrays.attach(connection, parent, rows.values())
        return rows

    @staticmethod
    def _drop_older(connection: Connection, tasks: Iterable[Tracked], array: Observation) -> None:
        """A task that was tracked on its own may be of an older array with the same id."""
        older = [task.id for task in tasks if task.parent is None and match(task, array) is Match.NEWER]
        watchlist.supersede(connection, older)
