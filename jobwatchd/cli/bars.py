"""The progress bars of `top` and `wait`. Text objects are used throughout, as rich reads markup in a string."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.table import Table
from rich.text import Text

from jobwatchd.model.progress import Progress
from jobwatchd.model.units import format_duration
from jobwatchd.model.words import printable

_WIDTH = 16
# Read now, as a live display replaces sys.stdout.
_HAS_BLOCKS = (sys.stdout.encoding or "").lower().startswith("utf")


def text(value: object, style: str = "") -> Text:
    return Text(printable("" if value is None else str(value)), style, no_wrap=True, overflow="ellipsis")


def bar(fraction: float, style: str, failed_fraction: float = 0) -> Text:
    """Full and empty cells differ in shape, so it reads without colour."""
    full, empty = "█░" if _HAS_BLOCKS else "#."
    filled = int(min(max(fraction, 0), 1) * _WIDTH)
    failed = min(round(failed_fraction * _WIDTH), filled)
    return Text.assemble((full * (filled - failed), style), (full * failed, "red"), (empty * (_WIDTH - filled), "dim"))


def job_rows(rows: Iterable[Sequence[Text]]) -> Table:
    """Each row is an id, a name, and whatever follows. Only the name gives way in a narrow terminal."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True, max_width=24)
    table.add_column(max_width=28)
    for row in rows:
        while len(table.columns) < len(row):
            table.add_column(no_wrap=True)
        table.add_row(*row)
    return table


def progress_rows(items: Iterable[Progress], at: datetime) -> Table:
    return job_rows(_row(item, at) for item in items)


def _row(item: Progress, at: datetime) -> list[Text]:
    left = item.estimated_finish and f"~{format_duration(max((item.estimated_finish - at).total_seconds(), 1))} left"
    figures = Text.assemble(
        f"{item.ended:,}/{item.total:,}", (f" {item.failed:,} failed" if item.failed else "", "red")
    )
    pace = left or ("running" if item.running else "done" if item.ended == item.total else "waiting")
    return [
        text(item.label),
        text(item.name),
        bar(item.ended / item.total, "green", item.failed / item.total),
        figures,
        text(pace),
    ]
