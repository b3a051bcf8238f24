"""One poll of one cluster: read, ask, decide, write."""

from collections.abc import Iterator, Sequence
from itertools import chain
from math import ceil
from operator import itemgetter

from jobwatchd.model.batches import batched
from jobwatchd.model.observation import Observation
from jobwatchd.model.tracked import Tracked
from jobwatchd.polling.discovery import Discovery
from jobwatchd.polling.ledger import Ledger
from jobwatchd.polling.survey import Scope, Survey, survey
from jobwatchd.polling.walk import Walk
from jobwatchd.rules.asking import Unlisted, needs_asking
from jobwatchd.rules.conclusions import conclude, may_be_an_alias
from jobwatchd.rules.decide import Findings
from jobwatchd.rules.identity import Match, match
from jobwatchd.rules.warnings import Watch
from jobwatchd.schedulers.base import Backend

# Bounds the parsed records held at once.
_BATCH = 5000
_MOST_BATCHES = 20


class Poll:
    """Each step returns the ids that it has turned up: an array its tasks, a job its successor."""

    def __init__(self, backend: Backend, scope: Scope, ledger: Ledger, watch: Watch) -> None:
        self._watch = watch
        self._live = backend.live
        self._array_of = backend.array_of
        self._site = backend.site
        self._scope = scope
        self._ledger = ledger
        self._walk = Walk(backend)
        # A job is judged once under an id, or two answers would pass for two polls.
        self._judged: dict[int, str] = {}

    def run(self, discovery: Discovery) -> None:
        """Raises `Outage` if the live queue cannot be asked."""
        self._site.renew_budget()
        self._site.problems.clear()
        watched = self._ledger.watchlist()
        if watched.stamps or watched.others or self._scope:
            listing = survey(self._live, watched, self._scope, self._ledger.stamps, self._watch, self._array_of)
            job_ids, row_ids = listing.gone, watched.others
            for turned_up in map(self._judge_listed, batched(listing.changed(), _BATCH)):
                job_ids += turned_up
            if self._scope:
                job_ids += discovery.run(self._scope, watched.stamps, self._ledger.admit_endings)
            while job_ids or row_ids:
                job_ids, row_ids = self._judge_unlisted(job_ids, row_ids, listing), []
            if self._judged:
                self._ledger.warn_of_stranded_jobs()
        self._ledger.roll_up_arrays()

    def _judge(self, inquiries: Sequence[Findings]) -> list[str]:
        """For jobs of which the live queue has said all that it will."""
        if not inquiries:
            return []
        self._judged.update((findings.job.id, findings.job.job_id) for findings in inquiries)
        by_alias = self._ledger.by_alias([it.job.job_id for it in inquiries if may_be_an_alias(it)])
        self._walk.ask_fallbacks(inquiries)
        now = self._site.clock.moment()
        for it in inquiries:
            if it.seen:
                it.seen.warning = self._watch.warning(it.seen, it.stamp, it.job.warning, now.wall)
        return self._ledger.write(conclude(inquiries, by_alias, now, self._site.config.grace))

    def _judge_listed(self, records: Sequence[tuple[Observation, str]]) -> list[str]:
        listed = {seen.job_id: (seen, stamp) for seen, stamp in records}
        rows = {job.job_id: job for job in self._ledger.jobs(listed)}
        relations = {job_id: match(job, listed[job_id][0]) for job_id, job in rows.items()}
        displaced = [rows.pop(job_id) for job_id, relation in relations.items() if relation is not Match.SAME]
        strangers = (seen for job_id, (seen, _) in listed.items() if relations.get(job_id, Match.NEWER) is Match.NEWER)
        new, to_ask = self._ledger.admit(strangers)
        to_ask += self._judge([Findings(job, *listed[job_id]) for job_id, job in (rows | new).items()])
        # The listing shows another job under their ids, which is proof enough that these have left.
        left = self._ledger.jobs(row_ids=[job.id for job in displaced if not job.state.ended])
        return to_ask + self._judge([Findings(job) for job in left])

    def _judge_unlisted(self, job_ids: Sequence[str], row_ids: Sequence[int], listing: Survey) -> list[str]:
        visible = listing.owners_shown | ({self._site.user()} if listing.conclusive else set())
        unlisted = Unlisted(self._live.name, listing.conclusive, self._live.lists_ended_jobs, visible)
        # Some sources read a whole array for any of its tasks, so the number of batches must not grow with it.
        size = max(_BATCH, ceil((len(job_ids) + len(row_ids)) / _MOST_BATCHES))
        to_ask = []
        for batch in batched(self._in_turn(job_ids, row_ids), size):
            inquiries, at, grace = [*map(Findings, batch)], self._site.clock.moment(), self._site.config.grace
            self._walk.ask_live_queue([it for it in inquiries if needs_asking(it.job, unlisted, at, grace)])
            to_ask += self._judge(inquiries)
        return to_ask

    def _in_turn(self, job_ids: Sequence[str], row_ids: Sequence[int]) -> Iterator[Tracked]:
        """Those in doubt come last, the longest unasked first. The others' rows are read only as their turn comes."""
        by_id = (self._ledger.jobs(batch) for batch in batched(dict.fromkeys(job_ids), _BATCH))
        taken: set[int] = set()
        in_doubt = []
        for job in chain(chain.from_iterable(by_id), self._ledger.jobs(row_ids=row_ids)):
            if job.id not in taken and self._judged.get(job.id) != job.job_id:
                taken.add(job.id)
                if job.doubt:
                    in_doubt.append((job.doubt.asked_at, job))
                else:
                    yield job
        yield from (job for _, job in sorted(in_doubt, key=itemgetter(0)))
