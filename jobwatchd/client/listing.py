"""The jobs that `list` shows. No transaction is open while the caller prints: a paused pager would block commits."""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from jobwatchd.client.filters import checked
from jobwatchd.client.session import Session
from jobwatchd.model.batches import batched
from jobwatchd.model.errors import UsageError
from jobwatchd.model.job import Job
from jobwatchd.model.selection import Selection, SortKey
from jobwatchd.store import finding, queries, sorting

_PAGE = 5000


class Latest(NamedTuple):
    jobs: list[Job]
    has_more_open: bool
    has_more_ended: bool


def as_added(session: Session, selection: Selection, limit: int | None, *, details: bool) -> Iterator[Job]:
    """In the order of their rows. `limit` keeps the latest by their own times."""
    selection = checked(session, selection)
    if limit is None:
        return _pages(session, selection, details)
    return load(session, sorted(_latest_rows(session, selection, limit)), details=details)


def by_own_times(session: Session, selection: Selection, limit: int | None, *, details: bool) -> Iterator[Job]:
    """Ended jobs by their end, and then open ones by their submission. `limit` keeps the last."""
    return load(session, _latest_rows(session, checked(session, selection), limit)[::-1], details=details)


def latest(session: Session, selection: Selection, most_open: int, most_ended: int, *, details: bool) -> Latest:
    """As `by_own_times`, but with a limit for each kind. Of too many open jobs it keeps those that were added last."""
    selection = checked(session, selection)
    with session.database.read() as connection:
        still_open = finding.last_added_open(connection, selection, most_open + 1)
        ended = finding.latest_ended(connection, selection, most_ended + 1)
    jobs = load(session, still_open[:most_open] + ended[:most_ended], details=details)
    return Latest(sorted(jobs, key=_own_time), len(still_open) > most_open, len(ended) > most_ended)


def in_order(
    session: Session, selection: Selection, keys: Sequence[SortKey], limit: int | None, *, details: bool
) -> Iterator[Job]:
    """`limit` keeps the first."""
    selection = checked(session, selection)
    with session.database.read() as connection:
        rows = sorting.in_order(connection, selection, keys, _bounded(limit))
    return load(session, rows, details=details)


def load(session: Session, row_ids: Sequence[int], *, details: bool) -> Iterator[Job]:
    """A job that has been deleted meanwhile is left out."""
    for batch in batched(row_ids, _PAGE):
        with session.database.read() as connection:
            found = queries.by_row_id(connection, batch, details=details)
        yield from (found[row] for row in batch if row in found)


def _own_time(job: Job) -> tuple[bool, datetime, int]:
    return job.ended_at is None, job.ended_at or job.submitted_at or job.tracked_at, job.id


def _bounded(limit: int | None) -> int | None:
    if limit is not None and limit < 0:
        raise UsageError("a limit cannot be below 0")
    return limit and min(limit, sys.maxsize)


def _latest_rows(session: Session, selection: Selection, limit: int | None) -> list[int]:
    limit = _bounded(limit)
    with session.database.read() as connection:
        rows = finding.latest_open(connection, selection, limit)
        return rows + finding.latest_ended(connection, selection, limit and limit - len(rows))


def _pages(session: Session, selection: Selection, details: bool) -> Iterator[Job]:
    after = 0
    while True:
        with session.database.read() as connection:
            page = queries.page(connection, selection, after, _PAGE, details=details)
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1].id
