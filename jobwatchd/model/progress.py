"""How far a set of jobs or tasks has come."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from jobwatchd.model.states import FAILURES, State

_A_YEAR_S = 365 * 86400


@dataclass(frozen=True)
class Progress:
    label: str
    name: str | None
    total: int
    ended: int
    failed: int
    running: int
    estimated_finish: datetime | None

    @classmethod
    def of(
        cls, label: str, name: str | None, counts: Mapping[State, int], started_at: datetime | None, at: datetime
    ) -> "Progress":
        total, ended = sum(counts.values()), sum(count for state, count in counts.items() if state.ended)
        failed, running = sum(counts.get(state, 0) for state in FAILURES), counts.get(State.RUNNING, 0)
        # Cancelled tasks took no time, so they say nothing about the pace. Nor does a pace hold while nothing runs.
        paced = failed + counts.get(State.SUCCEEDED, 0)
        finish = None
        if paced and running and started_at and started_at < at:
            seconds = (at - started_at).total_seconds() * (total - ended) / paced
            finish = at + timedelta(seconds=seconds) if seconds < _A_YEAR_S else None
        return cls(label, name, total, ended, failed, running, finish)
