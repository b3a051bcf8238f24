"""Finding a job, and pages of jobs, from the database alone."""

from collections.abc import Sequence
from typing import NamedTuple

from jobwatchd.client import listing
from jobwatchd.client.filters import checked
from jobwatchd.client.names import Name, split_prefix
from jobwatchd.client.session import Session, by_own_id, row_ids
from jobwatchd.model.errors import UnknownJobError, UsageError
from jobwatchd.model.job import Job
from jobwatchd.model.selection import Selection, SortKey
from jobwatchd.store import finding, queries, sorting

_DEEPEST = 100_000


class Page(NamedTuple):
    jobs: list[Job]
    has_more: bool


def find(session: Session, text: str, row: int | None = None) -> Job:
    """By its id as it is stored: other spellings may take the scheduler. `row` chooses among jobs with one id."""
    with session.database.read() as connection:
        clusters = session.known_clusters(connection)
        cluster, job_id = split_prefix(text, clusters)
        names = [Name(it, job_id) for it in ([cluster] if cluster else clusters) if job_id.isprintable()]
        names = by_own_id(connection, names)
        rows = row_ids(connection, names).values() if row is None else [row]
        found = [it for it in queries.by_row_id(connection, rows).values() if Name(it.cluster, it.job_id) in names]
    if not found:
        raise UnknownJobError(f"{text[:80]!r} is not tracked")
    if found[1:]:
        raise UsageError(f"{job_id} could be {' or '.join(f'{it.cluster}:{it.job_id}' for it in found)}")
    return found[0]


def page(
    session: Session, selection: Selection, keys: Sequence[SortKey], skip: int, size: int, *, details: bool
) -> Page:
    """Without keys, the open jobs that were added last come first, and then those that ended last."""
    if skip >= _DEEPEST:
        raise UsageError(f"pages reach the first {_DEEPEST:,} jobs; add a filter or a period")
    selection, wanted = checked(session, selection), skip + size + 1
    with session.database.read() as connection:
        if keys:
            rows = sorting.in_order(connection, selection, keys, wanted)
        else:
            rows = finding.last_added_open(connection, selection, wanted)
            rows += finding.latest_ended(connection, selection, wanted - len(rows))
    return Page(list(listing.load(session, rows[skip : skip + size], details=details)), len(rows) == wanted)


def page_after(session: Session, selection: Selection, row: int, size: int) -> Page:
    """As they were added, so that following the pages meets each job once, however the database changes."""
    selection = checked(session, selection)
    with session.database.read() as connection:
        jobs = queries.page(connection, selection, row, size + 1, details=True)
    return Page(jobs[:size], len(jobs) > size)
