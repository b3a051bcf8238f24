"""From what the sources said to what a job becomes. Pure functions."""

from collections.abc import Set
from dataclasses import dataclass, replace
from datetime import timedelta

from jobwatchd.model.moment import Moment
from jobwatchd.model.observation import Followup, Observation, Silence
from jobwatchd.model.states import LAST_RESORTS, OUTCOMES, State
from jobwatchd.model.tracked import Decision, Doubt, Tracked
from jobwatchd.rules.identity import is_later_run
from jobwatchd.rules.merge import merge

# A source that is behind gets at least this long to catch up.
CATCH_UP = timedelta(hours=1)
# A lost or finished job is looked for again, at doubling intervals, for this long.
RECHECK_FOR = timedelta(days=1)


@dataclass(slots=True)
class Findings:
    """What one poll learned about one job."""

    job: Tracked
    seen: Observation | None = None
    stamp: str | None = None  # set if the live listing shows the job
    now_means: Observation | None = None  # a job that has this row's id only as its alias
    successors: tuple[Observation, ...] = ()  # newer jobs that have taken over its id
    silences: Set[Silence] = frozenset()
    asked: bool = True  # false if the job's turn did not come, or the live queue's record could not be read
    complete: bool = True  # false if a source that was needed could not be asked


def wants_next_source(findings: Findings) -> bool:
    job, seen = findings.job, findings.seen
    if seen is None:
        return findings.now_means is None
    if seen.members is not None:
        return seen.followup is not Followup.NONE or not seen.members
    if not seen.state.ended or (job.state in OUTCOMES and not is_later_run(job, seen)):
        return False
    return seen.state in LAST_RESORTS or seen.followup is not Followup.NONE


def decide(findings: Findings, now: Moment, grace: timedelta) -> Decision:
    job, seen = findings.job, findings.seen
    if seen and not seen.state.ended:
        return _still_open(findings, seen)
    if job.state.ended and not (seen and _ends_anew(job, seen)):
        return _stays_ended(findings, now, grace)
    if job.doubt and job.doubt.outcome and findings.stamp is None:
        seen = merge(job.doubt.outcome, seen) if seen else job.doubt.outcome
    certain = findings.asked and findings.complete
    if seen and seen.state in OUTCOMES and (certain or seen.followup is not Followup.REQUIRED):
        return Decision(job, settle(job, seen), None, findings.stamp)
    if not certain or (seen is None and Silence.HIDDEN in findings.silences):
        return Decision(job, _pending(job, seen), _postponed(findings, seen, now))
    return _last_resort(findings, seen, now, grace)


def settle(job: Tracked, seen: Observation) -> Observation:
    """The rules that need more than the sources' answers: the time limit, and a cancel that was made here."""
    if seen.state is State.TIMEOUT or seen.reason:
        return seen
    limit = seen.walltime_limit_s or job.walltime_limit_s
    if seen.stopped and limit and (seen.walltime_s or 0) >= limit:
        return replace(seen, state=State.TIMEOUT)
    if job.cancel_requested and (seen.stopped or seen.followup is Followup.REQUIRED):
        return replace(seen, state=State.CANCELLED)
    return seen


def _still_open(findings: Findings, seen: Observation) -> Decision:
    job = findings.job
    if job.state in OUTCOMES and seen.state is State.EXITING and not is_later_run(job, seen):
        return Decision(job, stamp=findings.stamp)
    ran_again = job.runs is not None and seen.runs is not None and seen.runs > job.runs
    has_new_limit = seen.walltime_limit_s != job.walltime_limit_s and bool(seen.walltime_limit_s or seen.unlimited)
    is_new = seen.state is not job.state or ran_again or has_new_limit or seen.warning is not job.warning
    return Decision(job, seen if is_new else None, None, findings.stamp)


def _ends_anew(job: Tracked, seen: Observation) -> bool:
    # A cancel that no source recorded was only inferred.
    is_disproved = job.state is State.CANCELLED and job.source is None and seen.state is not State.CANCELLED
    is_open_to_doubt = job.state in LAST_RESORTS or (is_disproved and not seen.guess and not job.cancel_requested)
    return (is_open_to_doubt and seen.state in OUTCOMES) or is_later_run(job, seen)


def _stays_ended(findings: Findings, now: Moment, grace: timedelta) -> Decision:
    doubt = findings.job.doubt
    if doubt and findings.asked:
        age = now.since(doubt.since)
        doubt = replace(doubt, asked_at=now.wall, recheck_at=now.wall + max(age, grace)) if age < RECHECK_FOR else None
    return Decision(findings.job, None, doubt, findings.stamp)


def _pending(job: Tracked, seen: Observation | None) -> Observation | None:
    """An end without an outcome is `exiting`; an absent job keeps its state."""
    if seen is None or job.state is State.EXITING:
        return None
    return replace(seen, state=State.EXITING, reason=None, exit_code=None, signal=None, raw_exit_status=None)


def _postponed(findings: Findings, seen: Observation | None, now: Moment) -> Doubt | None:
    """An unanswered poll neither confirms an earlier answer nor clears it."""
    job = findings.job
    doubt = None if job.state.ended else job.doubt
    if not findings.asked and (seen is None or (doubt and doubt.outcome)):
        return doubt
    # Whoever was not asked goes first in the next poll.
    asked_at = now.wall if findings.asked else job.tracked_at
    return replace(doubt, asked_at=asked_at, outcome=seen) if doubt else Doubt(None, now, asked_at, seen)


def _last_resort(findings: Findings, seen: Observation | None, now: Moment, grace: timedelta) -> Decision:
    job = findings.job
    verdict = State.FINISHED if seen and seen.state is not State.LOST else State.LOST
    if job.cancel_requested or (Silence.DROPPED in findings.silences and not seen):
        verdict = State.CANCELLED
    patience = max(grace, CATCH_UP) if Silence.BEHIND in findings.silences else grace
    earlier = job.doubt if job.doubt and job.doubt.verdict is verdict and not job.state.ended else None
    if earlier is None or now.since(earlier.since) < patience:
        return Decision(job, _pending(job, seen), Doubt(verdict, earlier.since if earlier else now, now.wall, seen))
    ending = replace(seen, state=verdict) if seen else Observation(job_id=job.job_id, source="", state=verdict)
    if verdict is State.CANCELLED and not seen:
        ending.message = (
            "cancelled through jobwatchd" if job.cancel_requested else "removed from its array while waiting"
        )
    may_turn_up = verdict in LAST_RESORTS or not (seen or job.cancel_requested)
    recheck = Doubt(None, now, now.wall, recheck_at=now.wall + grace) if may_turn_up else None
    return Decision(job, ending, recheck, findings.stamp)
