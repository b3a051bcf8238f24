"""PBS Pro's live queue and job history. Its JSON is often invalid, so the text form is read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from jobwatchd.model.batches import batched
from jobwatchd.model.observation import Answer, Followup, NotFound, Observation, Silence
from jobwatchd.model.states import WAITING, State
from jobwatchd.model.tracked import Tracked
from jobwatchd.schedulers.base import Ending, History, Listing, LiveQueue, Owners, Sighting
from jobwatchd.schedulers.pbs.attributes import owner_of
from jobwatchd.schedulers.pbs.ids import is_array, parse_id, short_id
from jobwatchd.schedulers.pbs.pbspro_record import MOVED, STATES, interpret
from jobwatchd.schedulers.pbs.qstat_text import parse_record, wide_records, wrapped_records
from jobwatchd.schedulers.runner import Command, Outage, Reply
from jobwatchd.schedulers.text import split_records

# qstat prints and reads times in the caller's zone, without naming it.
_ENV = {"TZ": "UTC"}
_NO_HISTORY = "not configured to maintain job history"
_UNKNOWN = re.compile(r"^qstat: Unknown Job Id (\S+)", re.MULTILINE)
_BAD_OPTION = re.compile(r"(?:invalid|illegal) option|conflicting options|^usage:", re.IGNORECASE | re.MULTILINE)
_SERVER = re.compile(r"[\w.-]+(?::\d+)?")

_IDS_WITH_E = 2500
# Without -E each id takes a privileged port for a minute, and the host has 512 for all its users.
_IDS_WITHOUT_E = 40
_CALLS_WITHOUT_E = 2


def _field(record: str, name: str) -> str:
    start = record.find(f"\n    {name} = ")
    if start < 0:
        return ""
    start += len(name) + 8
    return record[start : record.find("\n", start)]


class PbsProQstat(LiveQueue, History):
    name = "qstat"

    # What this release's qstat can do; the first usage error corrects it.
    _has_w = True
    _has_e = True

    def listing(self, owners: Owners) -> Listing:
        def sightings(_: Listing) -> Iterator[Sighting]:
            # Without -w, -u turns the reply into a table.
            only = ["-u", ",".join(sorted(owners))] if owners and self._has_w else []
            reply, found = self._qstat("-t", *only)
            yield from (sighting for sighting in map(_sighting, found) if not is_array(sighting.job_id))
            if self._has_w and _BAD_OPTION.search(reply.stderr):
                self._has_w = False
                yield from self.listing(owners)
            elif reply.returncode or "qstat: " in reply.stderr:
                raise Outage(reply.complaint())

        return Listing(sightings)

    def read(self, sighting: Sighting) -> Observation:
        return interpret(*parse_record(sighting.record), UTC)

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        waiting = {job.job_id: job for job in jobs}
        history = True
        # -E cannot follow a job to another server.
        here = [job for job in jobs if "@" not in (job.full_id or "")]
        for batch in batched(here, _IDS_WITH_E):
            if self._has_e:
                answers, history = self._ask_once(batch, history, "-E")
                yield from self._settle(answers, waiting, history)
        # -E drops the ids that it does not know without a word, as it does other users' jobs.
        unconfirmed = list(waiting.values())
        for batch in list(batched(unconfirmed, _IDS_WITHOUT_E))[:_CALLS_WITHOUT_E]:
            if self.site.budget.spend():
                answers, history = self._ask_once(batch, history)
                yield from self._settle(answers, waiting, history)
        # None of these is in the live listing, so a log that shows an end can be believed.
        yield from (NotFound(job_id, Silence.HIDDEN) for job_id in waiting)

    def endings(self, owners: Owners, since: datetime) -> Iterator[Ending]:
        only = ["-u", ",".join(sorted(owners))] if owners else []
        # -s would drop moved jobs; the ones that still run are known from the listing, so they cost nothing.
        argv = ["qselect", "-x", *only, f"-tm.gt.{since.astimezone(UTC):%Y%m%d%H%M.%S}"]
        reply, chunks = self.site.runner.stream(Command(argv, env=_ENV))
        job_ids = [job_id for line in split_records(chunks, "\n") for job_id in parse_id(line.strip())]
        if _NO_HISTORY in reply.stderr:
            self.site.warn("the server keeps no job history, so jobs that come and go between polls are not in qstat")
        elif reply.returncode:
            raise Outage(reply.complaint())
        yield from map(Ending, job_ids)

    def _ask_once(self, jobs: Sequence[Tracked], history: bool, *options: str) -> tuple[list[Answer], bool]:
        """Returns the answers, and whether the server keeps history."""
        wanted = {job.job_id for job in jobs}
        operands = [job.full_id or job.job_id for job in jobs]
        reply, found = self._qstat(*options, *(["-x"] if history else []), *operands)
        answers: list[Answer] = []
        for record in found:
            if (job_id := _job_id(record)) in wanted:
                answers += self.read_or_warn(Sighting(job_id, None, "", record)) or [NotFound(job_id, Silence.HIDDEN)]
        if history and _NO_HISTORY in reply.stderr:
            return self._ask_once(jobs, False, *options)  # -x then shows no job at all, not even a running one
        if options and _BAD_OPTION.search(reply.stderr):
            self._has_e = False
            return [], history
        unknown = wanted.intersection(map(short_id, _UNKNOWN.findall(reply.stderr)))
        if reply.returncode and not unknown:
            if any("@" in operand for operand in operands) and reply.returncode > 0:
                self.site.warn("the server that a job was moved to cannot be asked", cause=reply.complaint())
            else:
                raise Outage(reply.complaint())
        # With -E, a job that moved to another server is called unknown too.
        return (answers if options else [*answers, *map(NotFound, unknown)]), history

    def _settle(self, answers: Iterable[Answer], waiting: dict[str, Tracked], history: bool) -> Iterator[Answer]:
        for answer in answers:
            job = waiting.pop(answer.job_id, None)
            if job is None:
                continue
            if isinstance(answer, Observation):
                if answer.raw_state == MOVED:
                    yield from self._follow(job, answer)
                    continue
                if "@" in (job.full_id or ""):
                    answer.full_id, answer.submitted_at = job.full_id, job.submitted_at
                if history and answer.guess and answer.never_ran and job.state in WAITING:
                    # With history on, a subjob that ran since it was seen waiting would have a record of its own.
                    answer.followup = Followup.OPTIONAL
            yield answer

    def _follow(self, job: Tracked, stale: Observation) -> Iterator[Answer]:
        """The local copy of a moved job never changes again; it only names the new server."""
        server = (stale.queue or "").partition("@")[2]
        address = f"{stale.full_id}@{server}"
        if _SERVER.fullmatch(server) and job.full_id != address and self.site.budget.spend():
            there = Tracked(
                id=job.id, job_id=job.job_id, full_id=address, state=State.UNKNOWN, tracked_at=job.tracked_at
            )
            for answer in self._ask_once([there], True)[0]:
                if isinstance(answer, NotFound):
                    yield answer
                elif answer.raw_state != MOVED:
                    # The new server gives the job a new ctime.
                    answer.full_id, answer.submitted_at = address, stale.submitted_at
                    yield answer

    def _qstat(self, *arguments: str) -> tuple[Reply, Iterator[str]]:
        wide = self._has_w
        argv = ["qstat", "-f", *(["-w"] if wide else []), *arguments]
        reply, chunks = self.site.runner.stream(Command(argv, env=_ENV))
        return reply, _whole(wide_records(chunks) if wide else wrapped_records(chunks), reply)


def _sighting(record: str) -> Sighting:
    letter = _field(record, "job_state")
    stamp = f"{STATES.get(letter, letter)} {_field(record, 'ctime')} {_field(record, 'run_count')}"
    return Sighting(_job_id(record), owner_of(_field(record, "Job_Owner")), stamp, record)


def _job_id(record: str) -> str:
    return short_id(record[: record.find("\n")])


def _whole(records: Iterable[str], reply: Reply) -> Iterator[str]:
    record = "\n\n"
    for record in records:
        yield record
    # Half a record can read as another outcome, and an unknown id in the same call excuses a bad exit status.
    if not record.endswith("\n\n"):
        raise Outage(reply.complaint() if reply.returncode else "qstat's reply was cut off")
