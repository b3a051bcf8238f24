"""The ends that retry policies have yet to judge, and the submissions that they have decided on."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, literal, select, update

from jobwatchd.model.events import JOB_ENDED, Logged
from jobwatchd.model.origins import Origin
from jobwatchd.model.states import State
from jobwatchd.store import events as log
from jobwatchd.store.events import by_cursor, set_fields
from jobwatchd.store.formats import WITH_RUNS
from jobwatchd.store.readers import NOT_A_HOOK
from jobwatchd.store.schema import FORMAT, events, jobs, readers, retries, runs

_READER = f"retry{NOT_A_HOOK}"
# A run of several submissions is judged when the last of them ends, however that one does.
_TO_BE_JUDGED = (
    (events.c.type == JOB_ENDED)
    & events.c.parent.is_(None)
    & ((events.c.state != State.SUCCEEDED) | events.c.rerun_of.is_not(None))
)


class Retry(NamedTuple):
    """One submission. Each step is written down before it is taken."""

    id: int
    job: int  # the row that it repeats
    first_job: int
    run: int
    recipe: str | None  # none while the scheduler cannot tell how it was submitted, and the end is yet to be judged
    tasks: str | None
    event: int  # the end that led to it
    holds: bool  # other readers wait with that event, so that it can name the new job
    due_at: datetime
    began_at: datetime | None = None  # from then on the job may exist
    began_on: str | None = None  # the host
    job_id: str | None = None  # it exists, and is yet to be released


def reader_name(cluster: str, owner: str) -> str:
    """Each account's policies are for its own jobs."""
    return f"{_READER}{cluster}{NOT_A_HOOK}{owner}"


def cursor(connection: Connection, reader: str) -> int | None:
    if connection.info[FORMAT] < WITH_RUNS:
        return None
    found: int | None = connection.scalar(select(readers.c.cursor).where(readers.c.hook == reader))
    return found


def readers_of(connection: Connection, cluster: str, config_file: str) -> list[str]:
    of_cluster = readers.c.hook.startswith(reader_name(cluster, ""), autoescape=True)
    return [*connection.scalars(select(readers.c.hook).where(of_cluster, readers.c.config_file == config_file))]


def ends_after(connection: Connection, cluster: str, owner: str, after: int, until: int, limit: int) -> list[Logged]:
    own = (events.c.cluster == cluster, events.c.owner == owner)
    return log.read(connection, after, limit, events.c.id <= until, *own, _TO_BE_JUDGED)


def was_asked_for(connection: Connection, row: int) -> bool:
    return connection.scalar(select(jobs.c.origin).where(jobs.c.id == row)) is not Origin.DISCOVERED


def was_cancelled_here(connection: Connection, row: int) -> bool:
    asked = select(jobs.c.id).where((jobs.c.id == row) | (jobs.c.parent == row), jobs.c.cancel_requested)
    return connection.scalar(asked.limit(1)) is not None


def first_awaited(connection: Connection, after: int, too_old: datetime | None) -> int | None:
    """The first event that a policy has yet to judge, or whose retry is being submitted."""
    lowest = connection.scalars(select(readers.c.cursor).where(readers.c.hook.startswith(_READER))).all()
    if connection.info[FORMAT] < WITH_RUNS or not lowest:
        return None
    is_awaited = _is_unjudged() | events.c.id.in_(select(retries.c.event).where(retries.c.holds))
    awaited = [events.c.id > after, _TO_BE_JUDGED, is_awaited, *([events.c.created_at > too_old] if too_old else [])]
    first: int | None = connection.scalar(select(events.c.id).where(*awaited).order_by(events.c.id).limit(1))
    return first


def may_follow(connection: Connection, first_job: int) -> bool:
    """Whether a policy may yet add a run to these."""
    if connection.info[FORMAT] < WITH_RUNS:
        return False
    rows = select(runs.c.job).where(runs.c.first_job == first_job).union(select(literal(first_job, runs.c.job.type)))
    unjudged = select(events.c.id).where(events.c.job.in_(rows), _TO_BE_JUDGED, _is_unjudged())
    return bool(connection.scalar(unjudged.limit(1)) or of_story(connection, first_job))


def of_story(connection: Connection, first_job: int) -> list[Retry]:
    return _read(connection, retries.c.first_job == first_job) if connection.info[FORMAT] >= WITH_RUNS else []


def of_account(connection: Connection, cluster: str, owner: str) -> list[Retry]:
    return _read(connection, jobs.c.cluster.concat("") == cluster, jobs.c.owner == owner)


def add(connection: Connection, **values: Any) -> None:
    connection.execute(insert(retries).values(values))


def change(connection: Connection, retry: Retry, **values: Any) -> bool:
    """False if it has been dropped meanwhile."""
    return bool(connection.execute(update(retries).where(retries.c.id == retry.id).values(values)).rowcount)


def drop(connection: Connection, retry: Retry) -> bool:
    """False if it had gone already."""
    return bool(connection.execute(delete(retries).where(retries.c.id == retry.id)).rowcount)


def last_word(connection: Connection, row: int) -> dict[str, Any] | None:
    """The field `retry` of this job's latest event that has one."""
    if connection.info[FORMAT] < WITH_RUNS:
        return None
    fields = connection.scalars(select(events.c.fields).where(events.c.job == row).order_by(events.c.id.desc())).all()
    return next((it["retry"] for it in fields if it and "retry" in it), None)


def said(connection: Connection, retry: Retry) -> dict[str, Any]:
    """The field `retry` of its event."""
    return next((dict(it.fields.get("retry", {})) for it in by_cursor(connection, [retry.event])), {})


def say(connection: Connection, retry: Retry, **values: object) -> None:
    for entry in by_cursor(connection, [retry.event]):
        set_fields(connection, entry.cursor, entry.fields | {"retry": entry.fields.get("retry", {}) | values})


def _is_unjudged() -> ColumnElement[bool]:
    name = literal(_READER) + events.c.cluster + literal(NOT_A_HOOK) + events.c.owner
    return events.c.id > select(readers.c.cursor).where(readers.c.hook == name).scalar_subquery()


def _read(connection: Connection, *conditions: ColumnElement[bool]) -> list[Retry]:
    query = select(retries).join_from(retries, jobs).where(*conditions).order_by(retries.c.id)
    return [Retry(*row) for row in connection.execute(query)]
