"""What a poll reads."""

from collections.abc import Iterable
from dataclasses import fields
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Select, case, select

from jobwatchd.model.moment import Moment
from jobwatchd.model.observation import Observation
from jobwatchd.model.tracked import IDLE_IN_STAMP, Doubt, Tracked
from jobwatchd.store.bulk import rows_in, values_in
from jobwatchd.store.schema import doubts, jobs
from jobwatchd.store.watchlist import CURRENT

_TRACKED = tuple(field.name for field in fields(Tracked) if field.name != "doubt")
_SELECT_TRACKED = select(*(jobs.c[name] for name in _TRACKED))

# A job in doubt counts as changed when it is listed again, or the doubt would outlast the answer that clears it.
_IN_DOUBT = jobs.c.ended_at.is_(None) & doubts.c.job.is_not(None)
_SELECT_STAMPS = select(jobs.c.job_id, case((~_IN_DOUBT, jobs.c.stamp))).select_from(jobs.outerjoin(doubts))


@cache
def outcome_json() -> TypeAdapter[Observation]:
    return TypeAdapter(Observation)


class Watchlist(NamedTuple):
    stamps: dict[str, int | None]  # of the open jobs that a listing can show, as hashes, which take half the memory
    idle_stamps: dict[str, str]  # whole, as they say since when
    owners: set[str | None]
    others: list[int]  # the rows to ask about whatever the listing shows
    addressed: set[str]  # jobs that no source has shown yet, whose id named a server that may not be this one


def watchlist(connection: Connection, cluster: str, at: datetime) -> Watchlist:
    found = Watchlist({}, {}, set(), [], set())
    is_open = (jobs.c.cluster == cluster, jobs.c.ended_at.is_(None), ~jobs.c.counted)
    # Every poll reads every open job, so the rows are the driver's own, and the few in doubt are found apart.
    with connection.execute(select(jobs.c.job_id, jobs.c.stamp, jobs.c.owner).where(*is_open, CURRENT)) as result:
        while rows := result.cursor.fetchmany(1000):
            job_ids, stamps, owners = zip(*rows, strict=True)
            found.stamps.update(zip(job_ids, map(hash, stamps), strict=True))
            found.idle_stamps.update(row[:2] for row in rows if row[1] and IDLE_IN_STAMP in row[1])
            found.owners.update(owners)
    of_doubts = (jobs.c.id.in_(select(doubts.c.job)), jobs.c.cluster.concat("") == cluster, *is_open[1:], CURRENT)
    found.stamps.update(dict.fromkeys(connection.scalars(select(jobs.c.job_id).where(*of_doubts))))
    if None in found.owners:
        unseen = (jobs.c.owner.is_(None), jobs.c.source.is_(None), jobs.c.full_id.is_not(None))
        found.addressed.update(connection.scalars(select(jobs.c.job_id).where(*is_open, CURRENT, *unseen)))
    due = select(doubts.c.job).where(doubts.c.recheck_at <= at)
    for conditions in (
        (*is_open, jobs.c.superseded),
        (jobs.c.cluster == cluster, jobs.c.verify_since.is_not(None)),
        (jobs.c.id.in_(due), jobs.c.cluster.concat("") == cluster),  # the concat keeps SQLite off the cluster's index
    ):
        for row_id, owner in connection.execute(select(jobs.c.id, jobs.c.owner).where(*conditions)):
            found.others.append(row_id)
            found.owners.add(owner)
    return found


def stamps(connection: Connection, cluster: str, job_ids: Iterable[str]) -> dict[str, str | None]:
    query = _SELECT_STAMPS.where(jobs.c.cluster == cluster, CURRENT)
    return dict(rows_in(connection, query, jobs.c.job_id, job_ids))


def current(connection: Connection, cluster: str, job_ids: Iterable[str]) -> dict[str, Tracked]:
    query = _SELECT_TRACKED.where(jobs.c.cluster == cluster, CURRENT)
    return {job.job_id: job for job in _tracked(connection, query, jobs.c.job_id, job_ids)}


def generations(connection: Connection, cluster: str, job_ids: Iterable[str]) -> list[Tracked]:
    """Every job that has had one of these ids."""
    query = _SELECT_TRACKED.where(jobs.c.cluster == cluster)
    return _tracked(connection, query, jobs.c.job_id, job_ids)


def by_row_id(connection: Connection, row_ids: Iterable[int]) -> list[Tracked]:
    return _tracked(connection, _SELECT_TRACKED, jobs.c.id, row_ids)


def uncounted_arrays(connection: Connection, row_ids: Iterable[int]) -> list[int]:
    return [row for (row,) in rows_in(connection, select(jobs.c.id).where(~jobs.c.counted), jobs.c.id, row_ids)]


def _tracked(
    connection: Connection, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], values: Iterable[Any]
) -> list[Tracked]:
    """Few jobs have a doubt, so a join would mostly fetch NULLs."""
    found = {job.id: job for columns in values_in(connection, query, column, values) for job in map(Tracked, *columns)}
    if found and connection.scalar(select(doubts.c.job).limit(1)):
        for row in rows_in(connection, select(doubts), doubts.c.job, found):
            outcome = outcome_json().validate_json(row.outcome) if row.outcome else None
            since = Moment(row.since, row.boot, row.uptime)
            found[row.job].doubt = Doubt(row.verdict, since, row.asked_at, outcome, row.recheck_at)
    return list(found.values())
