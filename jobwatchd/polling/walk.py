"""Asking a cluster's sources in order, for as long as a job is absent or its outcome is ambiguous."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from jobwatchd.model.limits import within_limits
from jobwatchd.model.observation import Answer, Followup, NotFound, Observation, Silence
from jobwatchd.model.states import OUTCOMES
from jobwatchd.rules.decide import Findings, wants_next_source
from jobwatchd.rules.identity import Match, match
from jobwatchd.rules.merge import merge
from jobwatchd.runner import Outage, TimedOut, Unavailable
from jobwatchd.schedulers.base import Backend, Source
from jobwatchd.schedulers.text import Unreadable

# After this many errors in a row, a per-job source counts as down for the rest of the poll.
_MAX_ERRORS = 3
# Second looks at lost and finished jobs stay within what a quiet poll may cost.
_RECHECK_COMMANDS = 2


class Walk:
    """Lasts for one poll."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._site = backend.site
        self._errors: dict[str, int] = {}
        self._recheck_commands = _RECHECK_COMMANDS

    def ask_live_queue(self, inquiries: Sequence[Findings]) -> None:
        """Raises `Outage`. Nothing else is believed about a job for which it gives no answer."""
        if inquiries:
            live = self._backend.live
            answers = live.ask([findings.job for findings in inquiries])
            for findings in self._absorb(live, inquiries, answers):
                findings.asked = False

    def ask_fallbacks(self, inquiries: Sequence[Findings]) -> None:
        inquiries = [findings for findings in inquiries if findings.asked and wants_next_source(findings)]
        for source in self._backend.fallbacks:
            if not source.per_job:
                self._ask(source, [findings for findings in inquiries if wants_next_source(findings)])
        per_job = [source for source in self._backend.fallbacks if source.per_job]
        if per_job:
            for findings in sorted(filter(_suits_per_job_sources, inquiries), key=_turn):
                self._ask_one(findings, per_job)

    def _ask_one(self, findings: Findings, sources: Sequence[Source]) -> None:
        """A job gets all its sources or none, so that the cap cannot starve the last source."""
        is_recheck = findings.job.state.ended and findings.seen is None
        if self._site.budget.left < len(sources) or (is_recheck and self._recheck_commands < len(sources)):
            findings.asked = False
            return
        before = self._site.runner.commands_run
        for source in sources:
            if wants_next_source(findings):
                self._ask(source, [findings])
        spent = self._site.runner.commands_run - before
        self._site.budget.left -= spent
        self._recheck_commands -= spent if is_recheck else 0

    def _ask(self, source: Source, inquiries: Sequence[Findings]) -> None:
        unanswered = inquiries
        if inquiries and self._errors.get(source.name, 0) < _MAX_ERRORS:
            try:
                answers = source.ask([findings.job for findings in inquiries])
                unanswered = self._absorb(source, inquiries, answers)
                self._errors[source.name] = 0
            except Unavailable as error:
                self._site.warn("a fallback is skipped", source=source.name, cause=str(error))
                return
            except Outage as error:
                is_down = isinstance(error, TimedOut) or not source.per_job
                self._errors[source.name] = _MAX_ERRORS if is_down else self._errors.get(source.name, 0) + 1
                self._site.problems[source.name] = str(error)
            except (Unreadable, ValueError, OverflowError) as error:
                self._site.warn_unreadable(source.name, inquiries[0].job.job_id, error)
            except Exception as error:
                self._site.note_fault(source.name, error)
        for findings in unanswered:
            findings.complete = False

    def _absorb(self, source: Source, inquiries: Sequence[Findings], answers: Iterable[Answer]) -> list[Findings]:
        """Returns the inquiries that got no answer."""
        by_id: dict[str, list[Answer]] = {}
        for answer in answers:
            by_id.setdefault(answer.job_id, []).append(answer)
            if isinstance(answer, Observation):
                within_limits(answer)  # at once, so that a batch of large records is never held whole
                if answer.alias:
                    by_id.setdefault(answer.alias, []).append(answer)
        unanswered, trust_times = [], not source.short_memory
        for findings in inquiries:
            if own := by_id.get(findings.job.job_id):
                self._take(findings, own, trust_times=trust_times)
            else:
                unanswered.append(findings)
        return unanswered

    def _take(self, findings: Findings, answers: Iterable[Answer], *, trust_times: bool) -> None:
        job, own = findings.job, []
        is_listed = findings.stamp is not None  # then it still has its id, whatever accounting makes of a requeue
        # With nothing else to go by, an earlier source's record says which job is meant.
        if findings.seen and not job.submitted_at:
            first = findings.seen
            job = replace(job, submitted_at=first.submitted_at, zoneless=first.zoneless, owner=first.owner)
        for answer in answers:
            if isinstance(answer, NotFound):
                findings.silences |= {answer.why}
                continue
            if answer.supplement and not (findings.seen and findings.seen.state.ended):
                continue
            relation = match(job, answer if trust_times else replace(answer, submitted_at=None, ended_at=None))
            if relation is Match.SAME:
                own.append(answer)
            elif answer.job_id != job.job_id:
                findings.now_means = answer if relation is Match.NEWER and job.verify_since else findings.now_means
            elif relation is Match.NEWER and not (job.superseded or is_listed or answer.supplement):
                findings.successors += (answer,)
        # Where several fit, the id means the newest job; if that is still open, the ended ones are not it.
        if own and (job.submitted_at or Silence.BEHIND not in findings.silences):
            seen = own[0] if job.submitted_at and not job.zoneless and not own[0].zoneless else own[-1]
            if seen.job_id != job.job_id:
                findings.now_means = seen
            else:
                findings.seen = merge(findings.seen, seen) if findings.seen else seen


def _suits_per_job_sources(findings: Findings) -> bool:
    """They cannot list an array's tasks, and a known outcome is not worth a command to confirm."""
    job, seen = findings.job, findings.seen
    if job.is_array or (seen and seen.members) or (job.state in OUTCOMES and seen is None):
        return False
    return wants_next_source(findings)


def _turn(findings: Findings) -> tuple[bool, bool, float]:
    """Jobs that need an answer come before those that could do without, the longest unasked first."""
    job, seen = findings.job, findings.seen
    optional = seen is not None and seen.state in OUTCOMES and seen.followup is Followup.OPTIONAL
    return job.state.ended, optional, job.doubt.asked_at.timestamp() if job.doubt else 0
