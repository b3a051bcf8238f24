"""Jobs that have a second id, such as a Slurm task and its raw number."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from jobwatchd.model.ids import split_task
from jobwatchd.model.origins import Origin
from jobwatchd.store import watchlist
from jobwatchd.store.bulk import rows_in
from jobwatchd.store.formats import WITH_ALIASES
from jobwatchd.store.schema import FORMAT, jobs, tags


class Aliased(NamedTuple):
    row: int
    job_id: str
    ended_at: datetime | None


def find(connection: Connection, cluster: str, aliases: Iterable[str]) -> dict[str, Aliased]:
    """A reused alias means its newest job."""
    if connection.info[FORMAT] < WITH_ALIASES:
        return {}
    # The concat keeps SQLite off the cluster's index.
    query = select(jobs.c.alias, jobs.c.id, jobs.c.job_id, jobs.c.ended_at).where(jobs.c.cluster.concat("") == cluster)
    found = rows_in(connection, query.where(watchlist.CURRENT).order_by(jobs.c.submitted_at), jobs.c.alias, aliases)
    return {alias: Aliased(*rest) for alias, *rest in found}


def rename(connection: Connection, row: int, job_id: str, *, superseded: bool) -> None:
    """The id that the row had becomes its alias."""
    values = {"job_id": job_id, "array_index": split_task(job_id)[1], "superseded": superseded}
    watchlist.set_on(connection, [row], alias=jobs.c.job_id, **values)


def merge(connection: Connection, duplicate: int, into: int) -> None:
    """What the user asked of the job under its other id holds for its one row."""
    columns = (jobs.c.job_id, jobs.c.origin, jobs.c.cancel_requested)
    alias, origin, cancel_requested = connection.execute(select(*columns).where(jobs.c.id == duplicate)).one()
    watchlist.add_tags(connection, [into], connection.scalars(select(tags.c.tag).where(tags.c.job == duplicate)).all())
    watchlist.set_on(connection, [into], alias=alias, **({"origin": origin} if origin is Origin.EXPLICIT else {}))
    if cancel_requested:
        watchlist.set_on(connection, [into], jobs.c.ended_at.is_(None), cancel_requested=True)
    connection.execute(delete(jobs).where(jobs.c.id == duplicate))
