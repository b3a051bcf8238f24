"""Whether a record under a known id is of something new, or of a job that was recorded or forgotten before."""

from datetime import datetime

from jobwatchd.model.observation import Ending, Observation
from jobwatchd.model.origins import Forgotten
from jobwatchd.model.tracked import Tracked
from jobwatchd.rules.identity import CLOCK_SLACK, ROUNDING


def not_before(seen: Observation) -> datetime | None:
    """Keeps the records of older jobs with the same id away from a new row."""
    return seen.submitted_at - CLOCK_SLACK if seen.submitted_at and not seen.zoneless else None


def was_forgotten(seen: Observation, forgotten: Forgotten | None) -> bool:
    if forgotten is None or (forgotten.was_over and not seen.state.ended):
        return False
    return not (seen.submitted_at and seen.submitted_at > forgotten.at + CLOCK_SLACK)


def ended_as_forgotten(ending: Ending, forgotten: Forgotten | None) -> bool:
    if forgotten is None:
        return False
    return not (forgotten.was_over and ending.ended_at and ending.ended_at > forgotten.at + CLOCK_SLACK)


def has_ended_again(row: Tracked, ending: Ending, since: datetime) -> bool:
    """By a rerun, or as another job with the same id."""
    if row.ended_at is None or row.verify_since:
        return False
    if ending.ended_at:
        return ending.ended_at > max(row.ended_at + ROUNDING, row.changed_at or row.ended_at)
    return row.changed_at is not None and row.changed_at < since - CLOCK_SLACK
