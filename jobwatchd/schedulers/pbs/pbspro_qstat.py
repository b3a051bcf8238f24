"""PBS Pro's live queue and job history. Its JSON is often invalid, so the text form is read."""

import random
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from jobwatchd.model.observation import Answer, Ending, Followup, NotFound, Observation, Silence
from jobwatchd.model.states import WAITING, State
from jobwatchd.model.tracked import Tracked
from jobwatchd.runner import Outage, Unavailable
from jobwatchd.schedulers.base import History, Listing, LiveQueue, Owners, Sighting
from jobwatchd.schedulers.pbs.attributes import read_time
from jobwatchd.schedulers.pbs.ids import PRINTED_ID, SERVER, array_or_job, is_array, short_id
from jobwatchd.schedulers.pbs.pbspro_inquiry import Inquiry, Release
from jobwatchd.schedulers.pbs.pbspro_record import MOVED, interpret
from jobwatchd.schedulers.pbs.pbspro_reply import NO_HISTORY, QstatReply, command, field, full_id_of, has_failed
from jobwatchd.schedulers.pbs.pbspro_sighting import sight
from jobwatchd.schedulers.pbs.pbspro_wrapped import Blocks
from jobwatchd.schedulers.pbs.qstat_text import parse_record, parse_wide
from jobwatchd.schedulers.pbs.servers import Servers
from jobwatchd.schedulers.pbs.zones import align_submission
from jobwatchd.schedulers.site import Site
from jobwatchd.schedulers.text import split_records

_CONFIRMED, _LISTED = "confirmed listing", "listed at"
_A_MINUTE = timedelta(minutes=1)


class PbsProQstat(LiveQueue, History):
    name = "qstat"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._servers = Servers(site)
        self._release = Release()
        self._was_listed_lately = False
        self._shown: list[str] = []  # by this poll's listing, until `endings` has used them

    def listing(self, owners: Owners) -> Listing:
        def sightings(_: Listing) -> Iterator[Sighting]:
            elsewhere, began = self._servers.begin_listing(), self.clock.now()
            is_own: dict[str, bool] = {}
            shown: list[str] = []
            has_arrays = False
            for suffix, sighting in map(sight, self._list(["-u", ",".join(sorted(owners))] if owners else [])):
                job_id = sighting.job_id
                if suffix not in is_own:
                    is_own[suffix] = self._servers.issued(full_id_of(sighting.record), field(sighting.record, "server"))
                if "[" in job_id:
                    has_arrays = True
                    if is_array(job_id):
                        continue
                if is_own[suffix] and not (elsewhere and array_or_job(job_id) in elsewhere):
                    shown.append(job_id)
                    yield sighting
            self._shown = shown
            self._note_listing(began, has_arrays)

        return Listing(sightings)

    def expected_start(self, seen: Observation) -> datetime | None:
        get = (seen.details or {}).get
        return read_time(get("estimated.start_time") or get("Execution_Time"), UTC)

    def read(self, sighting: Sighting) -> Observation:
        return interpret(*(parse_wide if self._release.has_w else parse_record)(sighting.record), UTC)

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        waiting = {job.job_id: job for job in jobs}
        operands = {job.job_id: self._servers.operand_for(job) for job in jobs}
        inquiry = Inquiry(self.site, self._release)
        for answer in map(self._answer, inquiry.about(list(operands.values()))):
            if not (job := waiting.pop(answer.job_id, None)):
                continue
            if isinstance(answer, NotFound):
                yield answer
            elif answer.raw_state == MOVED:
                yield from self._follow(operands[job.job_id], answer, inquiry)
            else:
                yield self._settle(job, operands[job.job_id], answer, inquiry)
        # None of these is in the live listing, so a log that shows an end can be believed.
        yield from (NotFound(job_id, Silence.HIDDEN) for job_id in waiting)

    def endings(self, owners: Owners, since: datetime) -> Iterator[Ending]:
        only = ["-u", ",".join(sorted(owners))] if owners else []
        # -s would drop moved jobs, so this also names those that still run. One that has just ended is named again.
        live, self._shown = set(self._shown), []
        full_ids = self._select("-x", *only, f"-tm.gt.{since.astimezone(UTC):%Y%m%d%H%M.%S}", but_for=live)
        yield from (Ending(short_id(full_id)) for full_id in full_ids if self._servers.issued(full_id))

    def _list(self, only: list[str]) -> Iterator[str]:
        if self._release.has_w:
            reply = QstatReply(self.site.runner, ["-t", *only], wide=True)
            yield from reply
            self._release.has_w = not reply.refused_an_option()
            if self._release.has_w and reply.has_failed():
                raise Outage(reply.complaint())
        if not self._release.has_w:
            yield from self._list_wrapped(only)

    def _list_wrapped(self, only: list[str]) -> Iterator[str]:
        """A job was in the listing for sure if qselect, which prints ids alone, names it both before and after."""
        try:
            expected = set(self._select("-T", *only))
        except Unavailable as error:
            self.site.warn("without qselect, this release of PBS Pro is asked about jobs by id only", cause=str(error))
            return
        # Without -w, -u turns the reply into a table.
        reply, blocks = QstatReply(self.site.runner, ["-t"], wide=False), Blocks()
        blocks.read(((full_id_of(piece), piece) for piece in reply), expected)
        if reply.has_failed():
            raise Outage(reply.complaint())
        # What was confirmed before changes no row, whoever wrote it, so a quiet poll is spared the second look.
        digest = sha256()
        for full_id, record in blocks.undisputed():
            digest.update(f"{full_id} {sight(record)[1].stamp}\n".encode(errors="replace"))
        if self.site.notes.get(_CONFIRMED) != digest.hexdigest():
            still = set(self._select("-T", *only))
            self.site.notes[_CONFIRMED] = digest.hexdigest() if still >= expected else ""
            expected &= still
        yield from (record for full_id, record in blocks.undisputed() if full_id in expected)
        # In a new order each time, so that all get their turn within the cap.
        disputed = [short_id(full_id) for full_id in blocks.disputed if self._servers.issued(full_id)]
        random.shuffle(disputed)
        asked = Inquiry(self.site, self._release, has_history=False).about(disputed)
        yield from (found.record for found in asked if isinstance(found, Sighting))

    def _select(self, *options: str, but_for: Container[str] = ()) -> list[str]:
        reply, chunks = self.site.runner.stream(command("qselect", *options))
        full_ids: list[str] = []
        remarks: list[str] = []
        for line in [it.strip() for it in split_records(chunks, "\n") if it.partition(".")[0] not in but_for]:
            (full_ids if PRINTED_ID.fullmatch(line) else remarks).append(line)
        said = "\n".join([*remarks, reply.stderr])
        if NO_HISTORY in said:
            self.site.warn("the server keeps no job history, so jobs that come and go between polls are not in qstat")
        elif has_failed(reply.returncode, said):
            reply.stderr = said
            raise Outage(reply.complaint())
        return full_ids

    def _answer(self, found: Sighting | NotFound) -> Answer:
        if isinstance(found, NotFound):
            return found
        return read[0] if (read := self.read_or_warn(found)) else NotFound(found.job_id, Silence.HIDDEN)

    def _settle(self, job: Tracked, operand: str, seen: Observation, inquiry: Inquiry) -> Observation:
        if "@" in operand:
            seen.full_id = f"{seen.full_id}@{operand.partition('@')[2]}"
        if operand != job.job_id and job.submitted_at:
            seen.submitted_at = job.submitted_at  # each server gives the job a ctime of its own
        align_submission(job, seen)
        # The listing, which will show it next, may be in another zone.
        seen.zoneless = job.submitted_at is None and (is_array(job.job_id) or not seen.state.ended)
        return self._judge_echo(job, seen) if inquiry.has_history and seen.guess and seen.never_ran else seen

    def _judge_echo(self, job: Tracked, guess: Observation) -> Observation:
        """Of a subjob with no record, in an array that was deleted."""
        if job.started_at:
            # Had the delete ended it, it would have a record.
            return replace(guess, state=State.FINISHED, never_ran=False)
        if job.state in WAITING and self._was_listed_lately:
            # Few can have run since. They are the first in line for the logs, and the rest need not wait their turn.
            guess.followup = Followup.OPTIONAL
        return guess

    def _note_listing(self, began: datetime, has_arrays: bool) -> None:
        last = self.site.notes.pop(_LISTED, None)
        interval = max(self.site.config.poll_interval, _A_MINUTE)
        self._was_listed_lately = last is not None and began - datetime.fromisoformat(last) < 3 * interval
        # Only where it can matter, and by the minute, so that few polls write it.
        if has_arrays:
            self.site.notes[_LISTED] = began.replace(second=0, microsecond=0).isoformat()

    def _follow(self, operand: str, stale: Observation, inquiry: Inquiry) -> Iterator[Answer]:
        """The local copy of a moved job never changes again; it only names the new server."""
        server = (stale.queue or "").partition("@")[2]
        address = f"{stale.full_id}@{server}"
        if re.fullmatch(SERVER, server) and operand != address:
            for answer in map(self._answer, inquiry.about([address])):
                if isinstance(answer, NotFound):
                    yield answer
                elif answer.raw_state != MOVED:
                    answer.full_id, answer.submitted_at = address, stale.submitted_at
                    yield answer
