"""The page's charts. Each holds a bounded number of marks, however many jobs there are."""

import html
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar

import plotly.graph_objects as go

from jobwatchd.model.states import State
from jobwatchd.model.usage import Usage
from jobwatchd.model.words import printable

T = TypeVar("T")

# From Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
COLOURS = {
    "succeeded": "#009e73",
    "failed": "#d55e00",
    "timeout": "#e69f00",
    "cancelled": "#cc79a7",
    "finished": "#56b4e9",
    "lost": "#444444",
    "still running": "#0072b2",
    "queued": "#c9ced4",
}
_MAX_SPANS = 400
_MAX_POINTS = 2000
_MAX_BARS = 60
_BAR_WIDTHS = {"minute": 60, "10 minutes": 600, "hour": 3600, "6 hours": 21600, "day": 86400, "week": 604800}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    figure: dict[str, Any] | None  # none if there is nothing to draw
    wide: bool = False


def charts(jobs: Sequence[Usage], until: datetime) -> list[Chart]:
    ended = [job for job in jobs if job.state.ended]
    return [
        _timeline(jobs, until),
        _outcomes(ended),
        _used("Wall time", "hours", ended, lambda job: (job.walltime_limit_s, job.walltime_s), 3600),
        _used("Memory", "GiB", ended, lambda job: (job.mem_requested_bytes, job.max_rss_bytes), 2**30),
        _used("CPU time", "core-hours", ended, lambda job: (job.core_seconds, job.cpu_time_s), 3600),
    ]


def _timeline(jobs: Sequence[Usage], until: datetime) -> Chart:
    dated = sorted(
        (job for job in jobs if job.submitted_at or job.started_at),
        key=lambda job: job.submitted_at or job.started_at or until,
    )
    shown, sampled = _sample(dated, _MAX_SPANS)
    spans: dict[str, list[tuple[int, Usage, datetime, datetime]]] = {}
    for row, job in enumerate(shown):
        end = job.ended_at or until
        if job.submitted_at:
            spans.setdefault("queued", []).append((row, job, job.submitted_at, job.started_at or end))
        if job.started_at:
            spans.setdefault(job.state if job.state.ended else "still running", []).append(
                (row, job, job.started_at, end)
            )
    traces = [
        go.Bar(
            name=kind,
            orientation="h",
            width=0.85 if len(shown) < 100 else 1,
            y=[row for row, *_ in spans[kind]],
            base=[_local(start) for _, _, start, _ in spans[kind]],
            x=[max((end - start).total_seconds(), 1) * 1000 for _, _, start, end in spans[kind]],
            hovertext=[_label(job) for _, job, *_ in spans[kind]],
            hoverinfo="text+name",
            marker={"color": colour, "line": {"width": 0}},
        )
        for kind, colour in COLOURS.items()
        if kind in spans
    ]
    axes = {"xaxis": {"type": "date"}, "yaxis": {"autorange": "reversed", "visible": False}}
    figure = _figure(traces, barmode="overlay", height=440, **axes)
    return Chart(
        "Timeline", f"One row for each job: queued, then running, coloured by its outcome.{sampled}", figure, wide=True
    )


def _outcomes(ended: Sequence[Usage]) -> Chart:
    ends = [(job.state, _local(job.ended_at)) for job in ended if job.ended_at]
    first, last = (pick((at for _, at in ends), default=datetime.min) for pick in (min, max))  # noqa: DTZ901
    seconds = (last - first).total_seconds()
    unit, width = next(
        ((unit, width) for unit, width in _BAR_WIDTHS.items() if seconds / width < _MAX_BARS), ("30 days", 2592000)
    )
    origin, step = first.replace(hour=0, minute=0, second=0, microsecond=0), timedelta(seconds=width)
    counts = Counter((state, (at - origin) // step) for state, at in ends)
    traces = [
        go.Bar(
            name=state.value,
            x=[origin + slot * step for slot in slots],
            y=[counts[state, slot] for slot in slots],
            marker_color=COLOURS[state],
            width=width * 900,
            offset=0,
        )
        for state in State
        if (slots := sorted(slot for of_state, slot in counts if of_state is state))
    ]
    figure = _figure(traces, barmode="stack", xaxis={"type": "date"}, yaxis={"title": "jobs"})
    return Chart("Outcomes over time", f"The jobs that ended in each {unit}.", figure, wide=True)


def _used(
    what: str, unit: str, ended: Sequence[Usage], pair: Callable[[Usage], tuple[int | None, int | None]], scale: int
) -> Chart:
    known = [(job, asked / scale, used / scale) for job in ended for asked, used in [pair(job)] if asked and used]
    shown, sampled = _sample(known, _MAX_POINTS)
    traces: list[Any] = [
        go.Scatter(
            name=state,
            mode="markers",
            x=[asked for _, asked, _ in points],
            y=[used for _, _, used in points],
            hovertext=[_label(job) for job, _, _ in points],
            marker={"color": colour, "size": 6, "opacity": 0.6},
        )
        for state, colour in COLOURS.items()
        if (points := [point for point in shown if point[0].state == state])
    ]
    if shown:
        bounds = [min(asked for _, asked, _ in shown) / 2, max(asked for _, asked, _ in shown) * 2]
        traces.append(
            go.Scatter(
                x=bounds, y=bounds, mode="lines", line={"color": "#888", "dash": "dot", "width": 1}, hoverinfo="skip"
            )
        )
    axes = {
        axis: {"type": "log", "title": f"{side}, {unit}", "dtick": 1, "tickformat": "~g"}
        for axis, side in (("xaxis", "requested"), ("yaxis", "used"))
    }
    caption = f"On the dotted line, a job used all that it asked for.{sampled}"
    return Chart(f"{what}: requested against used", caption, _figure(traces, showlegend=False, **axes))


def _sample(items: Sequence[T], most: int) -> tuple[Sequence[T], str]:
    step = max(math.ceil(len(items) / most), 1)
    return items[::step], f" One in {step:,} of {len(items):,} is drawn." if step > 1 else ""


def _local(moment: datetime) -> datetime:
    return moment.astimezone().replace(tzinfo=None)


def _label(job: Usage) -> str:
    """Plotly reads tags and links in a hover text."""
    return html.escape(printable(f"{job.cluster}:{job.job_id} {(job.name or '')[:60]}"), quote=False)


def _figure(traces: Sequence[Any], **layout: Any) -> dict[str, Any] | None:
    style = {"template": "none", "height": 300, "margin": {"l": 60, "r": 10, "t": 10, "b": 50}, "showlegend": True}
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "traceorder": "normal"}
    return go.Figure(traces, style | {"legend": legend} | layout).to_dict() if traces else None
