"""A period's report."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from jobwatchd.client.filters import checked
from jobwatchd.client.session import Session
from jobwatchd.client.spellings import spelling_of
from jobwatchd.model.errors import UsageError
from jobwatchd.model.job import format_time
from jobwatchd.model.selection import Selection
from jobwatchd.model.usage import Period, Resource
from jobwatchd.processes import now
from jobwatchd.report.summary import Summary, summarize
from jobwatchd.report.timeline import timeline
from jobwatchd.store import notable, usage

if TYPE_CHECKING:
    from jobwatchd.report.page import Content

_LONGEST_OF_EACH = 15
_MOST_SPOTS = 250
_MOST_GROUPS_OFFLINE = 1000


class Report(NamedTuple):
    summary: Summary
    period: Period

    def figures(self) -> dict[str, Any]:
        times = {"since": format_time(self.summary.since), "until": format_time(self.summary.until)}
        return asdict(self.summary) | times


def period_of(session: Session, selection: Selection, since: datetime, until: datetime) -> Period:
    if since >= until:
        raise UsageError("--since must be before --until")
    return Period(checked(session, selection), since, until)


def report(session: Session, period: Period) -> Report:
    with session.database.read() as connection:
        spellings = {name: spelling_of(scheduler) for name, scheduler in session.known_clusters(connection).items()}
        tallies, hosts = usage.tallies(connection, period), usage.by_hosts(connection, period)
        waits, still_open = usage.waits(connection, period), usage.count_open(connection, period)
        return Report(summarize(period, tallies, hosts, waits, still_open, spellings), period)


def content(session: Session, period: Period, most_groups: int) -> "Content":
    """Nearly all the time is the database's, so the sums and the charts are read side by side."""
    with ThreadPoolExecutor(1) as pool:
        return _content(session, period, pool.submit(report, session, period).result, most_groups)


def _content(session: Session, period: Period, result: Callable[[], Report], most_groups: int) -> "Content":
    """Each part has its own transaction: without WAL, a long one would hold up the daemon."""
    from jobwatchd.report.charts import Outcomes, slots_for
    from jobwatchd.report.page import Content

    read, outcomes, spots = session.database.read, None, {}
    with read() as connection:
        if ends := usage.first_and_last_end(connection, period):
            slots = slots_for(*ends)
            outcomes = Outcomes(slots, usage.ends_by_slot(connection, period, slots.origin, slots.width_s))
    for resource in get_args(Resource):
        with read() as connection:
            spots[resource] = notable.spots(connection, period, resource, _MOST_SPOTS)
    at = min(period.until, now())
    with read() as connection:
        longest = timeline(notable.longest(connection, period, at, _LONGEST_OF_EACH), at)
    with read() as connection:
        failures = notable.failure_groups(connection, period, most_groups)
    return Content(result().summary, failures, longest, outcomes, spots)


def offline_page(session: Session, result: Report) -> str:
    from jobwatchd.report.page import offline

    return offline(_content(session, result.period, lambda: result, _MOST_GROUPS_OFFLINE))
