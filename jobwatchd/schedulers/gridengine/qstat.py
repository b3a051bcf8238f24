"""Grid Engine's live queue, which a job leaves as it ends."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from jobwatchd.model.ids import parse_indices
from jobwatchd.model.observation import Answer, NotFound, Observation
from jobwatchd.model.states import State
from jobwatchd.model.tracked import Tracked
from jobwatchd.schedulers.base import Listing, LiveQueue, Owners, Sighting, Site
from jobwatchd.schedulers.gridengine.ids import job_number, task_id
from jobwatchd.schedulers.gridengine.qstat_record import declared_tasks, field, interpret
from jobwatchd.schedulers.gridengine.text import query
from jobwatchd.schedulers.runner import Outage
from jobwatchd.schedulers.text import split_records

_IDS_PER_CALL = 500


class _Details:
    """`qstat -j`, which alone has a running job's submit time, an array's size and the cause of an error.

    It is asked only when a job is read, and then also about the others that are likely to be.
    """

    def __init__(self, site: Site, likely: Sequence[str] = ()) -> None:
        self._site = site
        self._likely = dict.fromkeys(likely)
        self._records: dict[str, str] = {}

    def of(self, number: str) -> str:
        """Empty if it cannot be had."""
        if number not in self._records:
            self._likely.pop(number, None)
            numbers = [number, *islice(self._likely, _IDS_PER_CALL - 1)]
            for each in numbers:
                self._likely.pop(each, None)
                self._records[each] = ""
            with suppress(Outage):
                if self._site.budget.spend():
                    self._fetch(numbers)
        return self._records[number]

    def _fetch(self, numbers: Sequence[str]) -> None:
        # It exits with 0 even if qmaster is down, and so proves nothing about a job that it leaves out.
        _, chunks = self._site.runner.stream(query("qstat", "-xml", "-j", ",".join(numbers)))
        for record in islice(split_records(chunks, "<JB_job_number>"), 1, None):
            before, _, environment = record.partition("<JB_env_list>")
            self._records[record.partition("<")[0]] = before + environment.partition("</JB_env_list>")[2]


class Qstat(LiveQueue):
    name = "qstat"

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._details = _Details(site)
        self._last_listed: set[tuple[str, str, str]] = set()

    def listing(self, owners: Owners) -> Listing:
        def sightings(listing: Listing) -> Iterator[Sighting]:
            listed = {}
            for number, entry in self._entries(owners):
                listed[number, field(entry, "tasks"), _stamp(entry)] = number
                yield from _sightings(number, entry)
            self._details = _Details(self.site, [listed[key] for key in listed if key not in self._last_listed])
            self._last_listed, listing.conclusive = set(listed), True

        return Listing(sightings)

    def read(self, sighting: Sighting) -> Observation:
        return interpret(sighting.job_id, sighting.record, self._details.of(job_number(sighting.job_id)))

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        """qstat cannot select the listing by id."""
        wanted = {job.job_id for job in jobs}
        numbers = set(map(job_number, wanted))
        owners = frozenset(job.owner or "*" for job in jobs)
        entries = [(number, entry) for number, entry in self._entries(owners) if number in numbers]
        self._details = _Details(self.site, [number for number, _ in entries])
        shown = set()
        for number, entry in entries:
            sightings = list(_sightings(number, entry))
            if number in wanted and number not in shown and sightings[0].job_id != number:
                yield from self._array(number, sightings[0])
            shown |= {number, *(sighting.job_id for sighting in sightings)}
            for sighting in sightings:
                if sighting.job_id in wanted:
                    yield from self.read_or_warn(sighting)
        yield from map(NotFound, wanted - shown)

    def _array(self, number: str, task: Sighting) -> Iterator[Observation]:
        """No answer without the declared tasks: one that has just ended is in neither the listing nor qacct."""
        try:
            members = declared_tasks(number, self._details.of(number))
        except ValueError as error:
            self.site.warn_unreadable(self.name, number, error)
            return
        for seen in self.read_or_warn(task) if members else ():
            seen.job_id = seen.full_id = number
            seen.state, seen.members = State.UNKNOWN, members
            yield seen

    def _entries(self, owners: Owners) -> Iterator[tuple[str, str]]:
        users = "*" if not owners or "*" in owners else ",".join(sorted(owners))
        # -s overrides a selection in ~/.sge_qstat.
        reply, chunks = self.site.runner.stream(query("qstat", "-xml", "-r", "-s", "prs", "-u", users))
        pieces = split_records(chunks, "<job_list ")
        head = last = next(pieces)
        intact = True
        for last in pieces:
            entry, whole, _ = last.partition("</job_list>")
            if whole and (number := field(entry, "JB_job_number")).isdecimal():
                yield number, entry
            else:
                intact = False
        if reply.returncode:
            raise Outage(reply.complaint())
        # The waiting jobs are in a second <job_info>, inside the first.
        if not (intact and "<job_info" in head and "".join(last.split()).endswith("</job_info></job_info>")):
            raise Outage("qstat printed no whole XML document")


def _stamp(entry: str) -> str:
    return f"{field(entry, 'state')} {field(entry, 'JAT_start_time') or field(entry, 'JB_submission_time')}"


def _sightings(number: str, entry: str) -> Iterator[Sighting]:
    """Waiting tasks share one entry."""
    owner, stamp, tasks = field(entry, "JB_owner"), _stamp(entry), field(entry, "tasks")
    try:
        job_ids = [task_id(number, index) for index in parse_indices(tasks)] if tasks else [number]
    except ValueError:
        job_ids, entry = [number], ""  # which cannot be read, so the job is left as it is
    return (Sighting(job_id, owner, stamp, entry) for job_id in job_ids)
