"""The ends that are yet to be diagnosed, and what was found."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    bindparam,
    delete,
    func,
    insert,
    literal,
    select,
    union_all,
    update,
)

from jobwatchd.model.batches import batched
from jobwatchd.model.causes import Cause, Diagnosis
from jobwatchd.model.events import JOB_ENDED, Logged
from jobwatchd.model.job import Job
from jobwatchd.model.states import State
from jobwatchd.store import events as log
from jobwatchd.store.bulk import among, streamed
from jobwatchd.store.events import by_cursor
from jobwatchd.store.filters import narrowed_to
from jobwatchd.store.formats import MAX_BOUND, WITH_CAUSES
from jobwatchd.store.readers import NOT_A_HOOK
from jobwatchd.store.schema import FORMAT, events, jobs, late_logs, readers

_READER = f"diagnose{NOT_A_HOOK}"
_NEVER = datetime.max.replace(tzinfo=UTC)
# An array can end in another state and still have tasks that failed.
_NEEDS_DIAGNOSIS = (events.c.type == JOB_ENDED) & (
    (events.c.state == State.FAILED) | (events.c.is_array & (events.c.state != State.SUCCEEDED))
)


def cursor(connection: Connection, cluster: str) -> int:
    return connection.scalar(select(readers.c.cursor).where(readers.c.hook == _READER + cluster)) or 0


def advance(connection: Connection, cluster: str, to: int) -> None:
    if not cursor(connection, cluster):
        connection.execute(insert(readers).values(hook=_READER + cluster, cursor=to, config_file=""))
    connection.execute(
        update(readers).where(readers.c.hook == _READER + cluster, readers.c.cursor < to).values(cursor=to)
    )


def ends_after(connection: Connection, cluster: str, after: int, limit: int) -> list[Logged]:
    return log.read(connection, after, limit, events.c.cluster == cluster, _NEEDS_DIAGNOSIS)


def done_until(connection: Connection, cluster: str, after: int) -> int:
    """How far this cluster's ends have their causes."""
    return ready_until(connection, after, None, events.c.cluster == cluster)


def ready_until(connection: Connection, after: int, too_old: datetime | None, *among_those: ColumnElement[bool]) -> int:
    """How far other readers may go: up to the first end that awaits its diagnosis and is not `too_old`."""
    latest = log.latest(connection)
    if latest <= after or connection.info[FORMAT] < WITH_CAUSES:
        return latest
    reached = select(readers.c.cursor).where(readers.c.hook == literal(_READER) + events.c.cluster).scalar_subquery()
    is_late = events.c.id.in_(select(late_logs.c.event).where(late_logs.c.holds))
    awaited = [events.c.id > after, _NEEDS_DIAGNOSIS, (events.c.id > func.coalesce(reached, 0)) | is_late, *among_those]
    if too_old:
        awaited.append(events.c.created_at > too_old)
    first = connection.scalar(select(events.c.id).where(*awaited).order_by(events.c.id).limit(1))
    return first - 1 if first else latest


def late(connection: Connection, cluster: str) -> dict[int, tuple[datetime, bool]]:
    """By cursor, since when each log has been missed and whether other readers wait for it."""
    query = select(late_logs).join_from(late_logs, events).where(events.c.cluster == cluster)
    return {event: (since, holds) for event, since, holds in connection.execute(query.order_by(late_logs.c.event))}


def set_late(connection: Connection, cursors: Sequence[int], still_late: Mapping[int, tuple[datetime, bool]]) -> None:
    """Of `cursors`, only these are late from now on."""
    connection.execute(delete(late_logs).where(among(late_logs.c.event, cursors)))
    # A job may have been forgotten meanwhile, and its events with it.
    left = connection.scalars(select(events.c.id).where(among(events.c.id, cursors))) if still_late else ()
    if rows := [
        dict(zip(("event", "since", "holds"), (it, *still_late[it]), strict=True)) for it in left if it in still_late
    ]:
        connection.execute(insert(late_logs), rows)


def store(connection: Connection, found: Iterable[tuple[Logged, Cause, str | None]]) -> None:
    """In the event, and in the row unless the job has run again."""
    values = [
        {"event": entry.cursor, "row": entry.job.id, "end": entry.job.ended_at, "kind": cause, "line": text}
        for entry, cause, text in found
        if entry.job
    ]
    if values:
        new: dict[str, Any] = {"cause": bindparam("kind"), "cause_text": bindparam("line")}
        same_end = (jobs.c.id == bindparam("row"), jobs.c.ended_at == bindparam("end"))
        connection.execute(update(events).where(events.c.id == bindparam("event")).values(new), values)
        connection.execute(update(jobs).where(*same_end).values(new), values)


def last_end_of(connection: Connection, array: int) -> Logged | None:
    query = select(func.max(events.c.id)).where(events.c.job == array, events.c.type == JOB_ENDED)
    last = connection.scalar(query)
    return by_cursor(connection, [last])[0] if last else None


def of_tasks(connection: Connection, array: int) -> dict[tuple[int, str | None], Diagnosis]:
    """By index and log, lowest index first."""
    log_path = func.coalesce(jobs.c.stderr_path, jobs.c.stdout_path)
    query = select(jobs.c.array_index, log_path, jobs.c.cause, jobs.c.cause_text)
    rows = connection.execute(
        query.where(jobs.c.parent == array, jobs.c.cause.is_not(None)).order_by(jobs.c.array_index)
    )
    return {(index, path): Diagnosis(cause, text or "") for index, path, cause, text in rows}


def _with_logs(paths: Sequence[str]) -> CompoundSelect[int]:
    """In the words of the indexes' conditions."""
    job = jobs.alias().c
    apart = job.stderr_path.is_distinct_from(job.stdout_path)
    return union_all(
        select(job.id).where(job.stdout_path.in_(paths)), select(job.id).where(job.stderr_path.in_(paths), apart)
    )


def shared_logs(connection: Connection, ended: Collection[Job], reach: timedelta) -> set[tuple[int, str]]:
    """The row and path of each log that another job of the cluster has written to since `reach` before its start."""
    began = {job.id: job.started_at - reach for job in ended if job.started_at}
    paths = {path for job in ended if job.id in began for path in (job.stderr_path, job.stdout_path) if path}
    last_two: dict[tuple[str, str | None, str], list[tuple[datetime, int]]] = {}
    columns = (jobs.c.id, jobs.c.cluster, jobs.c.owner, jobs.c.ended_at, jobs.c.stderr_path, jobs.c.stdout_path)
    for batch in batched(paths, MAX_BOUND // 2):
        has_one = narrowed_to(connection, _with_logs(batch)) or [
            jobs.c.stderr_path.in_(batch) | jobs.c.stdout_path.in_(batch)
        ]
        query, wanted = select(*columns).where(jobs.c.started_at.is_not(None), ~jobs.c.is_array, *has_one), {*batch}
        # As two queries, each has an index.
        for is_recent in (jobs.c.ended_at.is_(None), jobs.c.ended_at > min(began.values())):
            for row, cluster, owner, ended_at, *written in streamed(connection, query.where(is_recent)):
                for path in wanted.intersection(written):
                    key = cluster, owner, path
                    last_two[key] = sorted([*last_two.get(key, ()), (ended_at or _NEVER, row)])[-2:]
    return {
        (job.id, path)
        for job in ended
        for path in filter(None, (job.stderr_path, job.stdout_path))
        if job.id in began
        and any(row != job.id and end > began[job.id] for end, row in last_two.get((job.cluster, job.owner, path), ()))
    }
