"""Totals for `status` and the metrics."""

from sqlalchemy import Connection, func, select

from jobwatchd.model.states import State
from jobwatchd.store.schema import jobs


def job_counts(connection: Connection, *, open_only: bool) -> dict[tuple[str, State], int]:
    """By cluster and state. An array counts as its tasks. Counting the ended jobs too reads the whole table."""
    query = select(jobs.c.cluster, jobs.c.state, func.count()).where(~jobs.c.is_array)
    if open_only:
        query = query.where(jobs.c.ended_at.is_(None))
    rows = connection.execute(query.group_by(jobs.c.cluster, jobs.c.state))
    return {(cluster, state): count for cluster, state, count in rows}


def has_open_job(connection: Connection, cluster: str) -> bool:
    query = select(jobs.c.id).where(jobs.c.cluster == cluster, jobs.c.ended_at.is_(None)).limit(1)
    return connection.scalar(query) is not None
