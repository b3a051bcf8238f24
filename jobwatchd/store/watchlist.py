"""Adding and removing the jobs that are watched."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from jobwatchd.model.batches import batched
from jobwatchd.model.freshness import RecordedEnd
from jobwatchd.model.ids import split_task
from jobwatchd.model.origins import Forgotten, Origin
from jobwatchd.model.states import State
from jobwatchd.store.bulk import execute_many, rows_in
from jobwatchd.store.formats import MAX_BOUND
from jobwatchd.store.schema import clusters, forgotten, jobs, tags

if TYPE_CHECKING:
    from jobwatchd.model.tracked import Tracked

CURRENT = ~jobs.c.superseded


def current_row_ids(connection: Connection, cluster: str, job_ids: Iterable[str]) -> dict[str, int]:
    query = select(jobs.c.job_id, jobs.c.id).where(jobs.c.cluster == cluster, CURRENT)
    return dict(rows_in(connection, query, jobs.c.job_id, job_ids))


def add(
    connection: Connection, cluster: str, job_ids: Collection[str], origin: Origin, at: datetime, **values: Any
) -> dict[str, int]:
    """Gives each id that has none an `unknown` row with these values. Returns the row of every id."""
    rows = current_row_ids(connection, cluster, job_ids)
    if missing := [job_id for job_id in dict.fromkeys(job_ids) if job_id not in rows]:
        shared = {"cluster": cluster, "state": State.UNKNOWN, "tracked_at": at, "origin": origin, **values}
        for batch in batched(missing, 10_000):
            fresh = [(job_id, split_task(job_id)[1]) for job_id in batch]
            execute_many(connection, insert(jobs).values(shared), ("job_id", "array_index"), fresh)
        rows |= current_row_ids(connection, cluster, missing)
    return rows


def add_imported(connection: Connection, cluster: str, new: Sequence["Tracked"]) -> None:
    """Sets each job's `id`. Unlike `add`, it can put an older job beside a newer one with the same job id."""
    if not new:
        return
    last = connection.scalar(select(func.max(jobs.c.id))) or 0
    copied = ("job_id", "state", "tracked_at", "parent", "superseded", "is_array")
    rows = [(*(getattr(job, name) for name in copied), split_task(job.job_id)[1]) for job in new]
    execute_many(
        connection, insert(jobs).values(cluster=cluster, origin=Origin.IMPORTED), (*copied, "array_index"), rows
    )
    added = connection.scalars(select(jobs.c.id).where(jobs.c.id > last).order_by(jobs.c.id))
    for job, row_id in zip(new, added, strict=True):
        job.id = row_id
    set_on(connection, {job.parent for job in new if job.parent}, stale=True)


def set_on(connection: Connection, row_ids: Iterable[int], *conditions: Any, **values: Any) -> None:
    for batch in batched(row_ids, MAX_BOUND):
        connection.execute(update(jobs).where(jobs.c.id.in_(batch), *conditions).values(**values))


def set_indices(connection: Connection, indices: Mapping[int, int | None]) -> None:
    """By row, where the number in the id is not it."""
    if indices:
        values = [{"row": row, "array_index": index} for row, index in indices.items()]
        connection.execute(update(jobs).where(jobs.c.id == bindparam("row")), values)


def track(connection: Connection, cluster: str, job_ids: Sequence[str], at: datetime) -> dict[str, int]:
    rows = add(connection, cluster, job_ids, Origin.EXPLICIT, at)
    set_on(connection, rows.values(), jobs.c.origin != Origin.EXPLICIT, origin=Origin.EXPLICIT)
    # The id of an ended job may be in use again; the next poll finds out.
    verify(connection, rows.values(), at)
    unforget(connection, cluster, job_ids)
    return rows


def set_addresses(connection: Connection, addresses: Mapping[int, str]) -> None:
    for row, address in addresses.items():
        set_on(connection, [row], jobs.c.full_id.is_(None), jobs.c.owner.is_(None), full_id=address)


def verify(connection: Connection, row_ids: Iterable[int], at: datetime) -> None:
    set_on(connection, row_ids, jobs.c.ended_at.is_not(None), CURRENT, verify_since=at)


def ends_recorded(connection: Connection, row_ids: Iterable[int]) -> dict[int, RecordedEnd]:
    query = select(jobs.c.id, jobs.c.state, jobs.c.changed_at).where(jobs.c.ended_at.is_not(None))
    return {row: RecordedEnd(*end) for row, *end in rows_in(connection, query, jobs.c.id, row_ids)}


def supersede(connection: Connection, row_ids: Collection[int]) -> None:
    """Frees the ids of these jobs, and of their tasks, for newer jobs."""
    for batch in batched(row_ids, MAX_BOUND):
        for column in (jobs.c.id, jobs.c.parent):
            connection.execute(update(jobs).where(column.in_(batch)).values(superseded=True, verify_since=None))


def add_tags(connection: Connection, row_ids: Collection[int], names: Collection[str]) -> None:
    present = {tuple(row) for row in rows_in(connection, select(tags), tags.c.job, row_ids)} if names else set()
    if missing := {(job, tag) for job in row_ids for tag in names} - present:
        connection.execute(insert(tags), [{"job": job, "tag": tag} for job, tag in sorted(missing)])


def mark_forgotten(connection: Connection, cluster: str, was_over: Mapping[str, bool], at: datetime) -> None:
    """Keeps discovery from bringing these jobs back."""
    unforget(connection, cluster, was_over)
    if rows := [{"job_id": job_id, "was_over": over} for job_id, over in was_over.items()]:
        connection.execute(insert(forgotten).values(cluster=cluster, forgotten_at=at), rows)


def unforget(connection: Connection, cluster: str, job_ids: Iterable[str]) -> None:
    for batch in batched(job_ids, MAX_BOUND):
        connection.execute(delete(forgotten).where(forgotten.c.cluster == cluster, forgotten.c.job_id.in_(batch)))


def forgotten_ones(connection: Connection, cluster: str, job_ids: Iterable[str]) -> dict[str, Forgotten]:
    query = select(forgotten.c.job_id, forgotten.c.forgotten_at, forgotten.c.was_over).where(
        forgotten.c.cluster == cluster
    )
    return {job_id: Forgotten(*rest) for job_id, *rest in rows_in(connection, query, forgotten.c.job_id, job_ids)}


def newest_request(connection: Connection, row_ids: Iterable[int]) -> datetime | None:
    """When the last of these jobs was tracked. No earlier poll has asked about it."""
    query = select(func.coalesce(jobs.c.verify_since, jobs.c.tracked_at))
    return max((at for (at,) in rows_in(connection, query, jobs.c.id, row_ids)), default=None)


def unseen(connection: Connection) -> list[int]:
    """The open jobs of which no source has said anything."""
    return list(connection.scalars(select(jobs.c.id).where(jobs.c.ended_at.is_(None), jobs.c.state == State.UNKNOWN)))


def unsettled(connection: Connection, row_ids: Iterable[int]) -> dict[int, bool]:
    """For each row that still exists: whether it is open, or is to be verified by a poll that is yet to come.

    One attempt is enough, or an outage would hold up an outcome that is known.
    """
    poll_is_to_come = clusters.c.last_poll_at.is_(None) | (clusters.c.last_poll_at < jobs.c.verify_since)
    unverified = jobs.c.verify_since.is_not(None) & poll_is_to_come & (clusters.c.failures == 0)
    query = select(jobs.c.id, jobs.c.ended_at.is_(None) | unverified).outerjoin(
        clusters, clusters.c.name == jobs.c.cluster
    )
    return {row: bool(waiting) for row, waiting in rows_in(connection, query, jobs.c.id, row_ids)}
