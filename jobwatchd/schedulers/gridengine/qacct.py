"""Grid Engine's accounting file, which qacct reads from end to end for every question."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from jobwatchd.model.observation import Answer, NotFound, Observation, Silence
from jobwatchd.model.states import WAITING, State
from jobwatchd.model.tracked import Tracked
from jobwatchd.processes import now
from jobwatchd.schedulers.base import Ending, History, Owners, Site, Source
from jobwatchd.schedulers.gridengine.ids import job_number
from jobwatchd.schedulers.gridengine.qacct_record import Block, id_of, interpret, join_runs, parse_block
from jobwatchd.schedulers.gridengine.text import query, read_time
from jobwatchd.schedulers.runner import Outage, Unavailable
from jobwatchd.schedulers.text import Unreadable, split_records

_SEPARATOR = "\n" + "=" * 62 + "\n"
# qmaster writes its blocks in batches, by default every 15 s.
_FLUSHED_WITHIN = timedelta(minutes=1)
_CLOCK_SLACK = timedelta(minutes=10)


class Qacct(Source, History):
    name = "qacct"
    to_enable = (
        "unless no job has ended yet, an admin can set accounting=true in reporting_params "
        "and share $SGE_ROOT/$SGE_CELL/common/accounting with this host"
    )

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._only_masters = ["-m"]  # a parallel job's other processes can have blocks of their own

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        families: dict[str, list[Tracked]] = {}
        for job in jobs:
            families.setdefault(job_number(job.job_id), []).append(job)
        found = self._scan(families) if len(families) > 1 else {}
        for number, family in families.items():
            if number not in found and self.site.budget.spend():
                found[number] = [block for block in self._blocks("-j", number) if block["jobnumber"] == number]
            if number in found:
                by_id: dict[str, list[Block]] = {}
                for block in found[number]:
                    by_id.setdefault(id_of(block), []).append(block)
                for job in family:
                    try:
                        yield from self._answers(job, by_id)
                    except Unreadable as error:
                        self.site.warn_unreadable(self.name, job.job_id, error)

    def endings(self, owners: Owners, since: datetime) -> Iterator[Ending]:
        """Selected by their start: one that was running at the last look is known from qstat."""
        for block in self._started(owners, since):
            if owners is None or block.get("owner") in owners:
                yield Ending(id_of(block), block.get("owner"), read_time(block.get("end_time")))

    def _answers(self, job: Tracked, by_id: dict[str, list[Block]]) -> Iterator[Answer]:
        own = join_runs(map(interpret, by_id.get(job.job_id, ())))
        tasks = [job_id for job_id in by_id if "." in job_id]
        if tasks and "." not in job.job_id:
            arrays = _arrays(job.job_id, [block for task in tasks for block in by_id[task]])
            if self._may_lack_tasks(job, by_id):
                return
            own = sorted([*own, *arrays], key=lambda seen: seen.submitted_at.timestamp() if seen.submitted_at else 0)
        if _stops_short(job, own[-1] if own else None):
            yield NotFound(job.job_id, Silence.BEHIND)
            return
        if "." in job.job_id:  # rescheduling one task moves the submit time of them all
            own = [replace(task, submitted_at=None, requeued_at=task.requeued_at or task.submitted_at) for task in own]
        yield from own
        if not own:
            waited = job.state in WAITING or (job.state is State.UNKNOWN and job.parent is not None)
            # With a shorter grace, a task whose block is not yet written would pass for deleted.
            is_dropped = tasks and waited and self.site.config.grace >= _FLUSHED_WITHIN
            yield NotFound(job.job_id, Silence.DROPPED if is_dropped else Silence.ABSENT)

    def _may_lack_tasks(self, array: Tracked, by_id: dict[str, list[Block]]) -> bool:
        """Nothing says how large an array was that qstat never showed, so its last blocks get time to be written."""
        ends = [read_time(blocks[-1].get("end_time")) for blocks in by_id.values()]
        is_recent = any(end and now() - end < timedelta(days=1) for end in ends)
        patience = min(self.site.config.grace, _FLUSHED_WITHIN)
        return is_recent and not array.is_array and now() - array.tracked_at < patience

    def _scan(self, families: dict[str, list[Tracked]]) -> dict[str, list[Block]]:
        """One pass for many jobs. It leaves out those that may have blocks from before its start."""
        bounds = {number: family[0].submitted_at or family[0].not_before for number, family in families.items()}
        since = min(bound or now() - self.site.config.lookback for bound in bounds.values()) - _CLOCK_SLACK
        owners = {family[0].owner for family in families.values()}
        found: dict[str, list[Block]] = {number: [] for number in families}
        for block in self._started(None if None in owners else frozenset(filter(None, owners)), since):
            if block["jobnumber"] in found:
                found[block["jobnumber"]].append(block)
        return {
            number: blocks
            for number, blocks in found.items()
            if bounds[number] or (blocks and (read_time(blocks[0].get("qsub_time")) or since) > since)
        }

    def _started(self, owners: Owners, since: datetime) -> Iterator[Block]:
        owner = ["-o", *owners] if owners and len(owners) == 1 else []
        start = max(since, datetime(1971, 1, 1, tzinfo=UTC)).astimezone(UTC)
        return self._blocks(*owner, "-b", f"{start:%Y%m%d%H%M}", "-j")

    def _blocks(self, *selection: str) -> Iterator[Block]:
        reply, chunks = self.site.runner.stream(query("qacct", *self._only_masters, *selection))
        said = ""
        for text in split_records(chunks, _SEPARATOR):
            block = parse_block(text)
            if block.get("jobnumber", "").isdecimal():
                if block.get("pe_taskid", "NONE") == "NONE":
                    yield block
            else:
                said = text[:2000]
        said += reply.stderr
        if not reply.returncode or "error: job id " in said:
            return
        if self._only_masters and "usage: qacct" in said:  # not every release has -m
            self._only_masters = []
            yield from self._blocks(*selection)
        elif "no jobs running since startup" in said or "Permission denied" in said:
            raise Unavailable("qacct can read no accounting file")
        else:
            raise Outage(reply.complaint())


def _stops_short(job: Tracked, last: Observation | None) -> bool:
    """Whether qstat showed a run that has no block yet. Every run gets one."""
    if job.state not in (State.RUNNING, State.SUSPENDED) or job.started_at is None:
        return False
    if last is None:
        return True
    return last.state is State.FINISHED and (last.started_at is None or last.started_at < job.started_at)


def _arrays(number: str, blocks: Sequence[Block]) -> list[Observation]:
    """One for each array that had this id."""
    by_task: dict[str, list[Observation]] = {}
    for block in blocks:
        by_task.setdefault(id_of(block), []).append(interpret(block))
    arrays: dict[tuple[str | None, str | None], Observation] = {}
    tasks = [task for runs in by_task.values() for task in join_runs(runs)]
    for task in sorted(tasks, key=lambda task: task.submitted_at.timestamp() if task.submitted_at else 0):
        facts = {name: getattr(task, name) for name in ("name", "owner", "queue", "account", "submitted_at")}
        new = Observation(job_id=number, full_id=number, source="qacct", state=State.UNKNOWN, **facts)
        array = arrays.setdefault((task.owner, task.name), new)
        array.members = array.members or []
        array.members.append(task.job_id)
    return list(arrays.values())
