"""From all that was found out about some jobs to all that has to be written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from jobwatchd.model.moment import Moment
from jobwatchd.model.observation import Observation
from jobwatchd.model.states import State
from jobwatchd.model.tracked import Decision, Tracked
from jobwatchd.rules.decide import Findings, decide


@dataclass
class Conclusions:
    duplicates: list[tuple[Tracked, Observation]] = field(default_factory=list)  # each with the job that its id means
    arrays: list[Findings] = field(default_factory=list)  # their tasks are to be counted
    decisions: list[Decision] = field(default_factory=list)
    successors: dict[str, Observation] = field(default_factory=dict)
    verified: list[Tracked] = field(default_factory=list)

    def ending_tasks(self) -> dict[int, set[int]]:
        """By their array's row, the rows of the open tasks that these decisions end."""
        found: dict[int, set[int]] = {}
        for job, seen, _, _ in self.decisions:
            if job.parent and seen and seen.state.ended and not job.state.ended:
                found.setdefault(job.parent, set()).add(job.id)
        return found


def conclude(
    inquiries: Iterable[Findings], by_alias: Mapping[str, Tracked], now: Moment, grace: timedelta
) -> Conclusions:
    """`by_alias` has the stored jobs that have one of these ids as their second id."""
    found = Conclusions()
    for findings in inquiries:
        job, seen = findings.job, findings.seen
        for successor in findings.successors:
            found.successors[successor.job_id] = successor
        if meant := findings.now_means or _stored_job_meant(findings, by_alias.get(job.job_id), now, grace):
            found.duplicates.append((job, meant))
            continue
        if job.is_array or (seen and seen.members):
            found.arrays += [findings] if findings.asked else []
        elif seen is None or seen.state is not State.UNKNOWN:
            found.decisions.append(decide(findings, now, grace))
        if job.verify_since and findings.asked and (seen or findings.complete):
            found.verified.append(job)
    return found


def may_be_an_alias(findings: Findings) -> bool:
    return findings.job.state is State.UNKNOWN and findings.stamp is None


def _stored_job_meant(findings: Findings, stored: Tracked | None, now: Moment, grace: timedelta) -> Observation | None:
    if stored is None or not may_be_an_alias(findings):
        return None
    if seen := findings.seen:
        is_meant = not seen.members and seen.submitted_at == stored.submitted_at
    else:
        # A job that was submitted or discovered under that id has an owner. Any other must have had its chance to show.
        ending = decide(findings, now, grace).observation
        is_meant = findings.job.owner is None and ending is not None and ending.state is State.LOST
    meant = Observation(job_id=stored.job_id, source="", state=stored.state, submitted_at=stored.submitted_at)
    return meant if is_meant else None
