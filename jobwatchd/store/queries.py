"""Reading jobs, for people and for events."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, null, select

from jobwatchd.model.ids import format_indices
from jobwatchd.model.job import JOB_COLUMNS, Job, TaskGroup, Transition
from jobwatchd.model.selection import Selection
from jobwatchd.model.states import FAILURES, State
from jobwatchd.store.bulk import rows_in
from jobwatchd.store.filters import conditions_of
from jobwatchd.store.schema import jobs, readable, tags, transitions


def _select_jobs(connection: Connection, details: bool) -> Select[Any]:
    """Its columns are `JOB_COLUMNS`, in their order."""
    return select(
        *(readable(connection, jobs.c[it]) if details or it != "details" else null().label(it) for it in JOB_COLUMNS)
    )


def tag_finder(connection: Connection, row_ids: Iterable[int | None]) -> Callable[[int, int | None], tuple[str, ...]]:
    """Gives the tags of a job and its parent, both among `row_ids`: a task carries its array's too."""
    found: dict[int | None, list[str]] = defaultdict(list)
    for job, tag in rows_in(connection, select(tags), tags.c.job, filter(None, row_ids)):
        found[job].append(tag)
    return lambda job, parent: tuple(sorted({*found.get(job, ()), *found.get(parent, ())})) if found else ()


def _with_tags(connection: Connection, rows: Sequence[Row[Any]]) -> list[Job]:
    tags_of = tag_finder(connection, {row.id for row in rows} | {row.parent for row in rows})
    # A row's own mapping takes several times as long.
    return [Job(**dict(zip(JOB_COLUMNS, row, strict=True)), tags=tags_of(row.id, row.parent)) for row in rows]


def by_row_id(connection: Connection, row_ids: Iterable[int], *, details: bool = True) -> dict[int, Job]:
    rows = list(rows_in(connection, _select_jobs(connection, details), jobs.c.id, row_ids))
    return {job.id: job for job in _with_tags(connection, rows)}


def newest_row_ids(connection: Connection, cluster: str, job_ids: Iterable[str]) -> dict[str, int]:
    """A reused id means its newest job."""
    query = select(jobs.c.job_id, jobs.c.id).where(jobs.c.cluster == cluster)
    return dict(rows_in(connection, query.order_by(jobs.c.superseded.desc(), jobs.c.id), jobs.c.job_id, job_ids))


def page(connection: Connection, selection: Selection, after: int, size: int, *, details: bool) -> list[Job]:
    query = (
        _select_jobs(connection, details)
        .where(jobs.c.id > after, *conditions_of(connection, selection))
        .order_by(jobs.c.id)
        .limit(size)
    )
    return _with_tags(connection, connection.execute(query).all())


def _transitions(connection: Connection, condition: ColumnElement[bool], limit: int | None = None) -> list[Transition]:
    query = select(transitions, jobs.c.cluster, jobs.c.job_id).join_from(transitions, jobs).where(condition)
    return [Transition(**row._mapping) for row in connection.execute(query.order_by(transitions.c.id).limit(limit))]


def timeline(connection: Connection, row_id: int) -> list[Transition]:
    return _transitions(connection, transitions.c.job == row_id)


def transitions_after(connection: Connection, after: int, limit: int | None) -> list[Transition]:
    return _transitions(connection, transitions.c.id > after, limit)


def latest_failure(connection: Connection, owners: Collection[str]) -> Job | None:
    """For a task, its array."""
    failed = (jobs.c.owner.in_(owners), jobs.c.state.in_(FAILURES), jobs.c.ended_at.is_not(None))
    query = select(func.coalesce(jobs.c.parent, jobs.c.id)).where(*failed)
    row = connection.scalar(query.order_by(jobs.c.ended_at.desc(), jobs.c.id.desc()).limit(1))
    return None if row is None else by_row_id(connection, [row])[row]


def depends_on(connection: Connection, job: Job) -> str | None:
    """A task's own, or its array's."""
    query = select(readable(connection, jobs.c.depends_on)).where(jobs.c.id.in_([job.id, job.parent or job.id]))
    return next(filter(None, connection.scalars(query.order_by(jobs.c.id != job.id)).all()), None)


def tasks_of(connection: Connection, parent: int) -> list[Job]:
    return _with_tags(
        connection, connection.execute(_select_jobs(connection, False).where(jobs.c.parent == parent)).all()
    )


def has_tasks(connection: Connection, parent: int) -> bool:
    return connection.scalar(select(jobs.c.id).where(jobs.c.parent == parent).limit(1)) is not None


def task_counts(connection: Connection, parents: Iterable[int]) -> dict[int, dict[State, int]]:
    query = select(jobs.c.parent, jobs.c.state, func.count()).group_by(jobs.c.parent, jobs.c.state)
    counts: dict[int, dict[State, int]] = {}
    for parent, state, count in rows_in(connection, query, jobs.c.parent, parents):
        counts.setdefault(parent, {})[state] = count
    return counts


def task_groups(connection: Connection, parent: int) -> list[TaskGroup]:
    """Successes first, then the largest groups."""
    indices = defaultdict(list)
    query = select(jobs.c.state, jobs.c.reason, jobs.c.exit_code, jobs.c.array_index).where(jobs.c.parent == parent)
    for state, reason, exit_code, index in connection.execute(query):
        indices[state, reason, exit_code].append(index)
    ordered = sorted(indices.items(), key=lambda item: (item[0][0] != State.SUCCEEDED, -len(item[1]), min(item[1])))
    return [
        TaskGroup(state=state, reason=reason, exit_code=exit_code, count=len(found), indices=format_indices(found))
        for (state, reason, exit_code), found in ordered
    ]
