"""The event log. Writers take turns, so its entries become visible in order and a cursor misses none."""

import secrets
import uuid
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, delete, exists, func, insert, literal, select, update

from jobwatchd.model.batches import batched
from jobwatchd.model.events import ARRAY_FAILING, JOB_CHANGED, JOB_ENDED, JOB_WARNING, RETRY_FAILED, Logged, task_fields
from jobwatchd.model.job import Job
from jobwatchd.model.origins import Origin
from jobwatchd.model.selection import Selection
from jobwatchd.model.states import State
from jobwatchd.store import queries
from jobwatchd.store.bulk import among
from jobwatchd.store.filters import filters_of
from jobwatchd.store.formats import MAX_BOUND, WITH_EVENTS
from jobwatchd.store.schema import FORMAT, SNAPSHOT, events, jobs, readable

_NAMESPACE = uuid.UUID("7d1f0c52-8f0e-4b0c-9a55-3c6f1f6a2e11")


def has_log(connection: Connection) -> bool:
    """An older database gets one with its first write."""
    return bool(connection.info[FORMAT] >= WITH_EVENTS)


def add_changes(connection: Connection, row_ids: Iterable[int], array_ids: Iterable[int], at: datetime) -> None:
    """An event for each of these jobs and arrays, as its row is now."""
    kind = case((jobs.c.ended_at.is_(None), JOB_CHANGED), else_=JOB_ENDED)
    for batch in batched(row_ids, MAX_BOUND):
        _copy(connection, batch, kind, at)
    for row in array_ids:
        _copy(connection, [row], kind, at, task_fields(queries.task_groups(connection, row)))


def add_warnings(connection: Connection, row_ids: Iterable[int], at: datetime) -> None:
    for batch in batched(row_ids, MAX_BOUND):
        _copy(connection, batch, literal(JOB_WARNING), at)


def add_array_warning(connection: Connection, array: int, fields: dict[str, Any], at: datetime) -> None:
    _copy(connection, [array], literal(JOB_WARNING), at, task_fields(queries.task_groups(connection, array)) | fields)


def add_retry_failure(connection: Connection, row: int, fields: dict[str, Any], at: datetime) -> None:
    _copy(connection, [row], literal(RETRY_FAILED), at, task_fields(queries.task_groups(connection, row)) | fields)


def early_warning(connection: Connection, array: int, why: dict[str, Any], at: datetime) -> Logged:
    """Hooks that would be told the same share one event."""
    fields = task_fields(queries.task_groups(connection, array)) | why
    logged = read(connection, 0, MAX_BOUND, events.c.job == array, events.c.type == ARRAY_FAILING)
    if logged and logged[-1].fields == fields:
        return logged[-1]
    _copy(connection, [array], literal(ARRAY_FAILING), at, fields)
    return read(connection, latest(connection) - 1, 1)[0]


def add_cluster_event(connection: Connection, kind: str, cluster: str, fields: dict[str, Any], at: datetime) -> None:
    values = {"seed": secrets.token_hex(4), "type": kind, "created_at": at, "cluster": cluster, "fields": fields}
    connection.execute(insert(events).values(is_array=False, stands_alone=True, **values))


def latest(connection: Connection) -> int:
    return (connection.scalar(select(func.max(events.c.id))) or 0) if has_log(connection) else 0


def selected(connection: Connection, selection: Selection, after: int, until: int, limit: int) -> list[Logged]:
    """The filters go by the job as it was. A task that was tracked by its own id counts as a job."""
    if not has_log(connection):
        return []
    conditions = filters_of(connection, selection, events.c, events.c.job)
    if not selection.tasks:
        conditions.append(events.c.stands_alone)
    if selection.since:
        conditions.append(events.c.created_at >= selection.since)
    if selection.until:
        conditions.append(events.c.created_at < selection.until)
    return read(connection, after, limit, events.c.id <= until, *conditions)


def in_states(
    connection: Connection, states: Collection[State], after: int, until: int, limit: int, *, tasks: bool
) -> list[Logged]:
    """The changes to these states, all warnings, and the events of clusters."""
    changes = events.c.type.in_([JOB_ENDED, JOB_CHANGED]) & events.c.state.in_(states)
    wanted = changes & (~events.c.is_array & ~_repeats_a_tasks_end() if tasks else events.c.stands_alone)
    always = events.c.job.is_(None) | events.c.type.in_([JOB_WARNING, RETRY_FAILED])
    return read(connection, after, limit, events.c.id <= until, wanted | always)


def arrays_with_tasks_in(connection: Connection, states: Collection[State], after: int, until: int) -> list[int]:
    span = (events.c.id > after, events.c.id <= until, events.c.state.in_(states), events.c.parent.is_not(None))
    return sorted(connection.scalars(select(events.c.parent).where(*span).distinct()))


def delete_old(connection: Connection, before: datetime, read_up_to: int, limit: int) -> int:
    old = select(events.c.id).where(events.c.id <= read_up_to, events.c.created_at < before)
    return connection.execute(delete(events).where(events.c.id.in_(old.order_by(events.c.id).limit(limit)))).rowcount


def _repeats_a_tasks_end() -> ColumnElement[bool]:
    """A task that is tracked by name after its end gets a second event, for the hooks that pass over tasks."""
    earlier = events.alias()
    same_end = (earlier.c[name] == events.c[name] for name in ("job", "state", "ended_at"))
    return events.c.stands_alone & exists().where(*same_end, earlier.c.id < events.c.id, ~earlier.c.stands_alone)


def _copy(
    connection: Connection,
    row_ids: Sequence[int],
    kind: ColumnElement[str],
    at: datetime,
    fields: dict[str, Any] | None = None,
) -> None:
    values = {
        "seed": literal(secrets.token_hex(4)),
        "type": kind,
        "created_at": literal(at, events.c.created_at.type),
        "job": jobs.c.id,
        "is_array": jobs.c.is_array,
        "stands_alone": jobs.c.parent.is_(None) | (jobs.c.origin == Origin.EXPLICIT),
        "fields": literal(fields, events.c.fields.type),
        **{name: jobs.c[name] for name in SNAPSHOT},
    }
    rows = select(*values.values()).where(among(jobs.c.id, row_ids)).order_by(jobs.c.id)
    connection.execute(insert(events).from_select(list(values), rows))


def read(connection: Connection, after: int, limit: int, *conditions: ColumnElement[bool]) -> list[Logged]:
    query = (
        select(*(readable(connection, column) for column in events.c))
        .where(events.c.id > after, *conditions)
        .order_by(events.c.id)
        .limit(limit)
    )
    rows = connection.execute(query).mappings().all()
    tags_of = queries.tag_finder(connection, {row[key] for row in rows for key in ("job", "parent")})

    def job_of(row: Any) -> Job:
        columns = {name: row[name] for name in SNAPSHOT}
        return Job(id=row["job"], details=None, tags=tags_of(row["job"], row["parent"]), **columns)

    return [
        Logged(
            row["id"],
            str(uuid.uuid5(_NAMESPACE, f"{row['seed']} {row['id']} {row['created_at']}")),
            row["type"],
            row["created_at"],
            row["cluster"],
            job_of(row) if row["job"] else None,
            row["is_array"],
            row["stands_alone"],
            row["fields"] or {},
        )
        for row in rows
    ]


def by_cursor(connection: Connection, cursors: Sequence[int]) -> list[Logged]:
    return read(connection, 0, len(cursors), among(events.c.id, cursors)) if cursors else []


def set_fields(connection: Connection, event: int, fields: dict[str, Any]) -> None:
    connection.execute(update(events).where(events.c.id == event).values(fields=fields))
