"""`report`."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jobwatchd.cli.common import command, json_option, open_session
from jobwatchd.cli.filters import job_filters, period, state_filter
from jobwatchd.cli.printing import print_json, print_table
from jobwatchd.cli.staleness import say_if_stale
from jobwatchd.model.errors import JobwatchdError
from jobwatchd.model.selection import USUAL_REPORT, Selection
from jobwatchd.model.words import counted, local_time
from jobwatchd.processes import now

if TYPE_CHECKING:
    from jobwatchd.report.summary import Summary


@command("report")
@period("An age, or a date or time.", "By default, now.", default=USUAL_REPORT)
@state_filter
@job_filters
@click.option("--html", "page_path", type=click.Path(dir_okay=False, path_type=Path), help="Write a page with charts.")
@json_option
def report(since: datetime, until: datetime | None, page_path: Path | None, as_json: bool, **filters: Any) -> None:
    """Sum up a period: outcomes, failures, queue wait, core-hours, efficiency, and advice.

    \b
    Examples:
      jobwatchd report --since 30d
      jobwatchd report --since 2027-01-01 --until 2027-02-01 --html january.html
    """
    from jobwatchd.client import reporting

    session = open_session()
    period = reporting.period_of(session, Selection(**filters, tasks=True), since, until or now())
    result = reporting.report(session, period)
    say_if_stale(session, filters["clusters"])
    if page_path:
        try:
            page_path.write_text(reporting.offline_page(session, result), encoding="utf-8")
        except OSError as error:
            raise JobwatchdError(f"cannot write {page_path}: {error.strerror}") from None
    if as_json:
        print_json(result.figures())
    elif not page_path:
        _print_summary(result.summary)


def _print_summary(summary: "Summary") -> None:
    period = f"from {local_time(summary.since)} to {local_time(summary.until)}"
    print(f"{counted(summary.ended, 'job')} ended {period}; {summary.open:,} still open.")
    if summary.ended:
        _section("Outcomes", [(state, f"{count:,}") for state, count in summary.outcomes.items()])
        _section("Failures by cause", [(cause, f"{count:,}") for cause, count in summary.failures_by_cause.items()])
        _section(
            "Failures by host",
            [(f"{it.cluster}:{it.host}", f"{it.failures:,} of {it.jobs:,}") for it in summary.failures_by_host],
        )
        _section("Use", summary.figures())
        _section(
            "Advice",
            [((it.name or "")[:30], counted(it.jobs, "job"), it.in_words) for it in summary.advice],
        )


def _section(title: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print(f"\n{title}")
        print_table(rows, indent="  ")
