"""Which rows a selection has, and which of them are the latest."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from jobwatchd.model.selection import Selection
from jobwatchd.model.states import GONE_WRONG
from jobwatchd.store.filters import HAS_GONE_WRONG, IS_OPEN, OPEN_SINCE, conditions_of, narrowed_by_name
from jobwatchd.store.schema import jobs


class Member(NamedTuple):
    id: int
    parent: int | None


def latest_open(connection: Connection, selection: Selection, limit: int | None) -> list[int]:
    """The last to be submitted comes first."""
    if selection.states and all(state.ended for state in selection.states):
        return []
    query = select(jobs.c.id).where(IS_OPEN, *conditions_of(connection, selection))
    return list(connection.scalars(query.order_by(OPEN_SINCE.desc(), jobs.c.id.desc()).limit(limit)))


def last_added_open(connection: Connection, selection: Selection, limit: int) -> list[int]:
    """The last comes first. Unlike `latest_open` it reads few rows, as the index has each cluster's in this order."""
    if selection.states and all(state.ended for state in selection.states):
        return []
    # The sum keeps PostgreSQL from walking back through every ended job by the primary key.
    order = jobs.c.id if connection.dialect.name == "sqlite" else jobs.c.id + 0
    query = select(jobs.c.id).where(IS_OPEN, *conditions_of(connection, selection)).order_by(order.desc()).limit(limit)
    found = [
        row
        for cluster in _clusters_with_open_jobs(connection)
        for row in connection.scalars(query.where(jobs.c.cluster == cluster))
    ]
    return sorted(found, reverse=True)[:limit]


def _clusters_with_open_jobs(connection: Connection) -> Iterator[str]:
    """DISTINCT would read the whole index."""
    first, cluster = select(func.min(jobs.c.cluster)).where(IS_OPEN), ""
    while cluster := connection.scalar(first.where(jobs.c.cluster > cluster)) or "":
        yield cluster


def latest_ended(connection: Connection, selection: Selection, limit: int | None) -> list[int]:
    """The last to end comes first."""
    if selection.states and not any(state.ended for state in selection.states):
        return []
    query = select(jobs.c.id).where(~IS_OPEN, *conditions_of(connection, selection))
    query = query.where(*narrowed_by_name(connection, selection))
    # Once more, in the forms that bound the walk through an index.
    if selection.states and GONE_WRONG.issuperset(selection.states):
        query = query.where(HAS_GONE_WRONG)
    if selection.since:
        query = query.where(jobs.c.ended_at >= selection.since)
    if selection.until:
        query = query.where(jobs.c.ended_at < selection.until)
    return list(connection.scalars(query.order_by(jobs.c.ended_at.desc(), jobs.c.id.desc()).limit(limit)))


def members(connection: Connection, selection: Selection) -> list[Member]:
    query = select(jobs.c.id, jobs.c.parent).where(*conditions_of(connection, selection))
    return [Member(*row) for row in connection.execute(query.order_by(jobs.c.id))]


def open_members(connection: Connection, selection: Selection) -> list[Member]:
    """Those that were submitted in the period, and whose id does not by now mean a newer job."""
    query = select(jobs.c.id, jobs.c.parent).where(IS_OPEN, ~jobs.c.superseded, *conditions_of(connection, selection))
    if selection.since:
        query = query.where(selection.since <= OPEN_SINCE)
    return sorted(Member(*row) for row in connection.execute(query))
