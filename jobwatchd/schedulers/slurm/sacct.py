"""Slurm's accounting database."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from jobwatchd.model.batches import batched
from jobwatchd.model.ids import is_component
from jobwatchd.model.observation import Answer, NotFound, Observation, Silence
from jobwatchd.model.states import WAITING, Reason, State
from jobwatchd.model.tracked import Tracked
from jobwatchd.model.units import clock_seconds, size_bytes
from jobwatchd.processes import now
from jobwatchd.schedulers.base import Ending, History, Owners, Source
from jobwatchd.schedulers.runner import Unavailable
from jobwatchd.schedulers.slurm.families import parents_of
from jobwatchd.schedulers.slurm.ids import parse_id, whole_job
from jobwatchd.schedulers.slurm.states import apply_outcome, require_state
from jobwatchd.schedulers.slurm.table import DELIMITER, IDS_PER_CALL, Table
from jobwatchd.schedulers.text import Unreadable, from_epoch, integer

COLUMNS = (
    *("JobID", "State", "ExitCode", "Reason", "User", "Submit", "Start", "End", "NodeList", "Partition", "Account"),
    *("AllocCPUS", "ReqCPUS", "Timelimit", "ElapsedRaw", "TotalCPU", "MaxRSS", "ReqMem", "JobName", "WorkDir"),
    "JobIDRaw",
)
_ENDED_STATES = "BF,CA,CD,DL,F,NF,OOM,PR,TO"
# Sites limit the period of one query (MaxQueryTimeRange).
_WINDOW = timedelta(days=7)
# Slurm can requeue an ended job only while squeue still has it.
_REQUEUE_WITHIN = timedelta(hours=1)
_SWITCHED_OFF = re.compile(r"accounting storage is disabled|Access/permission denied", re.IGNORECASE)

Fields = dict[str, str]


@dataclass
class Run:
    """One run of one job, with its steps."""

    fields: Fields
    steps: list[Fields] = field(default_factory=list)


def interpret(run: Run) -> Observation:
    fields = run.fields
    raw_state, _, canceller = fields["State"].partition(" ")
    job = Observation(
        job_id=fields["JobID"],
        full_id=fields["JobID"],
        source="sacct",
        state=require_state(raw_state, ""),
        raw_state=fields["State"],
        name=fields["JobName"],
        owner=fields["User"] or None,
        queue=fields["Partition"] or None,
        account=fields["Account"] or None,
        submitted_at=from_epoch(fields["Submit"]),
        ended_at=from_epoch(fields["End"]),
        work_dir=fields["WorkDir"] or None,
        cpus=integer(fields["AllocCPUS"]) or integer(fields["ReqCPUS"]),
        walltime_limit_s=clock_seconds(fields["Timelimit"]),
        mem_requested_bytes=size_bytes(fields["ReqMem"]) or None,
        details=fields,
    )
    ran = fields["NodeList"] not in ("", "None assigned")
    job.runs = int(ran)
    if ran:
        job.started_at, job.hosts = from_epoch(fields["Start"]), fields["NodeList"]
        job.walltime_s = integer(fields["ElapsedRaw"])
        job.max_rss_bytes = max((size_bytes(step["MaxRSS"]) or 0 for step in run.steps), default=0) or None
        # Without a plugin that gathers usage, the time reads a plain 00:00:00.
        if any(step["TotalCPU"] not in ("", "00:00:00") for step in run.steps):
            job.cpu_time_s = clock_seconds(fields["TotalCPU"])
    if job.state.ended:
        job.never_ran = not ran and job.state in (State.CANCELLED, State.TIMEOUT)
        status = fields["ExitCode"]
        if job.state in (State.CANCELLED, State.TIMEOUT) and ran:
            # The job's own row reads 0:0; what became of the script is in its batch step.
            batch = next((step for step in run.steps if step["JobID"].endswith(".batch")), None)
            status = batch["ExitCode"] if batch and from_epoch(batch["End"]) else ""
        apply_outcome(job, raw_state, status)
        if raw_state == "CANCELLED" and job.never_ran and not canceller and fields["Reason"].startswith("Dependency"):
            job.reason = Reason.DEPENDENCY
    return job


def join_runs(runs: Iterable[Observation]) -> list[Observation]:
    """The last run of each job that had one id. A requeue and a reuse of the id both look like a new submission."""
    jobs: list[Observation] = []
    for run in sorted(runs, key=_order):
        last = jobs[-1] if jobs else None
        if last and last.owner == run.owner and _follows(last, run):
            if last.raw_state == "RESIZING":  # a new record, but the same run
                run.requeued_at, run.started_at, run.runs = last.requeued_at, last.started_at, 0
            elif run.submitted_at != (last.requeued_at or last.submitted_at) or last.runs:
                run.requeued_at = run.submitted_at
            run.submitted_at, run.runs = last.submitted_at, (last.runs or 0) + (run.runs or 0)
            jobs[-1] = run
        else:
            jobs.append(run)
    return jobs


def _order(run: Observation) -> tuple[float, int, bool]:
    """A range of waiting tasks can overlap a task that already has a row; the row counts as the later."""
    return run.submitted_at.timestamp() if run.submitted_at else 0, run.runs or 0, run.state.ended


def _follows(last: Observation, run: Observation) -> bool:
    if not last.state.ended or not last.ended_at or not run.submitted_at:
        return last.name == run.name or last.raw_state == "REQUEUED"
    return last.name == run.name and run.submitted_at - last.ended_at <= _REQUEUE_WITHIN


class Sacct(Source, History):
    name = "sacct"
    to_enable = "an admin can set up slurmdbd"

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        runs, unreadable = self._runs([job.job_id for job in jobs])
        # A task inside a range of waiting or cancelled tasks is found only through its array.
        missing = {whole_job(job.job_id) for job in jobs if job.job_id not in runs} - {job.job_id for job in jobs}
        through_array, more_unreadable = self._runs(sorted(missing), "-X")
        runs, unreadable = through_array | runs, unreadable | more_unreadable
        found = {job_id: join_runs(its_runs) for job_id, its_runs in runs.items()}
        parts: dict[str, list[Observation]] = {}
        own_ids: dict[str, list[Observation]] = {}
        for job_id, generations in found.items():
            if (whole := whole_job(job_id)) != job_id:
                parts.setdefault(whole, []).extend(generations)
                own_ids[(generations[-1].details or {}).get("JobIDRaw", "")] = generations[-1:]
        for job in jobs:
            if job.job_id in unreadable:
                continue
            own = found.get(job.job_id, [])
            if job.job_id in parts:
                own = sorted([*own, *parents_of(job.job_id, parts[job.job_id])], key=_order)
            if own := own or [replace(task, job_id=job.job_id) for task in own_ids.get(job.job_id, ())]:
                yield from (seen for seen in own if seen.state.ended or seen.members)
                # After an outage slurmdbd is told late, and until then shows the job as it last heard of it.
                if not (own[-1].state.ended or own[-1].members):
                    yield NotFound(job.job_id, Silence.BEHIND)
            else:
                dropped = whole_job(job.job_id) in parts and job.state in WAITING and not is_component(job.job_id)
                yield NotFound(job.job_id, Silence.DROPPED if dropped else Silence.ABSENT)

    def endings(self, owners: Owners, since: datetime) -> Iterator[Ending]:
        users = ["-u", ",".join(sorted(owners))] if owners else ["-a"]
        while since < (present := now()):
            # Relative times, because sacct reads absolute ones in a zone of its own.
            start = math.ceil((present - since).total_seconds())
            end = max(start - int(_WINDOW.total_seconds()) + 60, 0)
            period = ["-S", f"now-{start}seconds", "-E", f"now-{end}seconds" if end else "now"]
            for job_ids, owner, ended in self._sacct(
                ("JobID", "User", "End"), "-X", "-s", _ENDED_STATES, *users, *period
            ):
                yield from (Ending(job_id, owner, from_epoch(ended)) for job_id in parse_id(job_ids))
            if not end:
                return
            since += _WINDOW - timedelta(minutes=5)

    def _runs(self, job_ids: Sequence[str], *options: str) -> tuple[dict[str, list[Observation]], set[str]]:
        """Every run of these jobs by id, and the ids of records that cannot be read."""
        runs: dict[str, list[Observation]] = {}
        unreadable: set[str] = set()
        for batch in batched(job_ids, IDS_PER_CALL):
            # -D also shows earlier runs, and the older jobs that had an id.
            for run in _group_steps(self._sacct(COLUMNS, "-D", *options, "-j", ",".join(batch))):
                ids = parse_id(run.fields["JobID"])
                try:
                    if not ids or len(run.fields) != len(COLUMNS):
                        raise Unreadable("its id or its columns make no sense")
                    seen = interpret(run)
                except Unreadable as error:
                    self.site.warn_unreadable(self.name, run.fields["JobID"], error)
                    unreadable.update(ids, [run.fields["JobID"].partition("_")[0]])
                    continue
                for job_id in ids:
                    own = seen if job_id == seen.job_id else replace(seen, job_id=job_id, full_id=job_id)
                    runs.setdefault(job_id, []).append(own)
        return runs, unreadable

    def _sacct(self, columns: Sequence[str], *selection: str) -> Iterator[list[str]]:
        argv = ["sacct", "-P", "--noconvert", f"--delimiter={DELIMITER}", "-o", ",".join(columns), *selection]
        table = Table(self.site.runner, argv, len(columns))
        for row in table:
            yield row.split(DELIMITER, len(columns) - 1)
        if _SWITCHED_OFF.search(table.reply.stderr):
            raise Unavailable(table.reply.complaint())
        table.require_whole()


def _group_steps(rows: Iterable[list[str]]) -> Iterator[Run]:
    run = None
    for values in rows:
        fields = dict(zip(COLUMNS, values, strict=False))
        if "." not in fields["JobID"]:
            if run:
                yield run
            run = Run(fields)
        elif run and len(fields) == len(COLUMNS):
            run.steps.append(fields)
    if run:
        yield run
