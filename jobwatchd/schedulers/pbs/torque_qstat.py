"""Torque's live queue. Its XML is the one form in which a value cannot pose as a field."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC

from jobwatchd.model.batches import batched
from jobwatchd.model.observation import Answer, Followup, NotFound, Observation, Silence
from jobwatchd.model.states import State
from jobwatchd.model.tracked import Tracked
from jobwatchd.schedulers.base import Listing, LiveQueue, Owners, Sighting
from jobwatchd.schedulers.pbs.attributes import owner_of
from jobwatchd.schedulers.pbs.ids import array_or_job, is_array, is_moab_id, short_id
from jobwatchd.schedulers.pbs.torque_record import STATES, interpret, parse_xml
from jobwatchd.schedulers.runner import Command, Outage, Reply
from jobwatchd.schedulers.text import split_records

# Each unknown id leaks a connection, and after nine every later id fails, live ones too.
_IDS_PER_CALL = 9
_REFUSAL = re.compile(r"^qstat: (Unknown Job Id|Unauthorized Request)(?: Error)?(?: MSG=.*)? +(\d\S*) *$", re.MULTILINE)


def _field(record: str, name: str) -> str:
    start = record.find(f"<{name}>")
    if start < 0:
        return ""
    start += len(name) + 2
    return record[start : record.find("<", start)]


class _Document:
    """The jobs in one reply of `qstat -x`."""

    def __init__(self, reply: Reply, chunks: Iterable[str]) -> None:
        self.reply = reply
        self._chunks = chunks
        self.intact = True  # every record was whole and had an id
        self.closed = False  # older releases print nothing at all when there is no job

    def __iter__(self) -> Iterator[Sighting]:
        pieces = split_records(self._chunks, "<Job>")
        last = next(pieces)
        for last in pieces:
            # Half a record can be well-formed, and read as another outcome.
            record, whole, _ = last.partition("</Job>")
            if whole and (job_id := short_id(_field(record, "Job_Id"))):
                letter = _field(record, "job_state")
                stamp = f"{STATES.get(letter, letter)} {_field(record, 'ctime')} {_field(record, 'start_count')}"
                yield Sighting(job_id, owner_of(_field(record, "Job_Owner")), stamp, record)
            else:
                self.intact = False
        self.closed = "</Data>" in last or "<Data/>" in last
        if last.strip() and not self.closed and not self.reply.returncode:
            raise Outage("qstat printed no whole XML document")


class TorqueQstat(LiveQueue):
    name = "qstat"
    lists_ended_jobs = True

    def listing(self, owners: Owners) -> Listing:
        def sightings(listing: Listing) -> Iterator[Sighting]:
            document = self._qstat("-t", *_owner_filter(owners))
            yield from (sighting for sighting in document if not is_array(sighting.job_id))
            _require_success(document.reply)
            listing.conclusive = document.closed and document.intact

        return Listing(sightings)

    def read(self, sighting: Sighting) -> Observation:
        return interpret(*parse_xml(sighting.record), UTC)

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        # Tasks are asked for through their array, so that one id answers for thousands.
        asked: dict[str, list[str]] = {}
        for job in jobs:
            if is_moab_id(job.job_id):
                yield NotFound(job.job_id)
            else:
                asked.setdefault(array_or_job(job.job_id) if job.parent else job.job_id, []).append(job.job_id)
        arrays: dict[str, Observation] = {}
        # Most of the cap is left to the fallbacks, which are what gives these jobs an outcome.
        calls = list(batched(asked, _IDS_PER_CALL))[: self.site.config.max_job_commands // 4]
        for operands in calls:
            if self.site.budget.spend():
                yield from self._ask_once({operand: asked[operand] for operand in operands}, arrays)
        if arrays:
            yield from self._declarations(arrays)

    def _ask_once(self, asked: dict[str, list[str]], arrays: dict[str, Observation]) -> Iterator[Answer]:
        document = self._qstat("-t", *asked)
        wanted = {job_id for job_ids in asked.values() for job_id in job_ids}
        shown: set[str] = set()
        for sighting in document:
            array_id = array_or_job(sighting.job_id)
            shown.update((sighting.job_id, array_id))
            if is_array(array_id) and array_id in wanted:
                array = arrays.setdefault(array_id, _undeclared_array(array_id, sighting.owner))
                if array.members is not None and sighting.job_id != array_id:
                    array.members.append(sighting.job_id)
            if sighting.job_id in wanted and not is_array(sighting.job_id):
                yield from self.read_or_warn(sighting)
        refusals = {short_id(job_id): kind for kind, job_id in _REFUSAL.findall(document.reply.stderr)}
        if not refusals:
            _require_success(document.reply)
            if not document.closed:
                raise Outage("qstat printed neither a job nor an error")
        for operand, job_ids in asked.items():
            if operand in refusals:
                why = Silence.ABSENT if refusals[operand] == "Unknown Job Id" else Silence.HIDDEN
                yield from (NotFound(job_id, why) for job_id in job_ids)
            elif operand in shown and document.closed and document.intact:
                yield from (NotFound(job_id) for job_id in job_ids if job_id not in shown)

    def _declarations(self, arrays: dict[str, Observation]) -> Iterator[Observation]:
        """Tasks are purged one by one; only the parent, which -t hides, says which there were."""
        owners = frozenset(array.owner for array in arrays.values() if array.owner)
        document = self._qstat(*_owner_filter(owners))
        parents = [sighting for sighting in document if sighting.job_id in arrays]
        _require_success(document.reply)
        for sighting in parents:
            undeclared = arrays.pop(sighting.job_id, None)
            for parent in self.read_or_warn(sighting):
                yield parent if parent.members or not undeclared else undeclared
        yield from arrays.values()

    def _qstat(self, *arguments: str) -> _Document:
        return _Document(*self.site.runner.stream(Command(["qstat", "-f", "-x", *arguments], unset=("PBS_QSTAT_",))))


def _undeclared_array(array_id: str, owner: str | None) -> Observation:
    return Observation(
        job_id=array_id, source="qstat", state=State.UNKNOWN, owner=owner, members=[], followup=Followup.REQUIRED
    )


def _owner_filter(owners: Owners) -> list[str]:
    # With -f, qstat compares the whole argument with each owner, so a list of names matches nobody.
    return ["-u", *owners] if owners and len(owners) == 1 else []


def _require_success(reply: Reply) -> None:
    if reply.returncode or re.search(r"^qstat: ", reply.stderr, re.MULTILINE):
        raise Outage(reply.complaint())
