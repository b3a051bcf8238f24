"""What sacct's rows say about a job: its runs, their steps and the outcome."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from jobwatchd.model.observation import Observation
from jobwatchd.model.states import Reason, State
from jobwatchd.model.units import clock_seconds, size_bytes
from jobwatchd.schedulers.slurm.states import apply_outcome, require_state
from jobwatchd.schedulers.text import from_epoch, integer

COLUMNS = (
    *("JobID", "State", "ExitCode", "Reason", "User", "Submit", "Start", "End", "NodeList", "Partition", "Account"),
    *("AllocCPUS", "ReqCPUS", "Timelimit", "ElapsedRaw", "TotalCPU", "MaxRSS", "ReqMem", "JobName", "WorkDir"),
    "JobIDRaw",
)
# Slurm can requeue an ended job only while squeue still has it.
_REQUEUE_WITHIN = timedelta(hours=1)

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
    for run in sorted(runs, key=by_submission):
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


def by_submission(run: Observation) -> tuple[float, int, bool]:
    """A range of waiting tasks can overlap a task that already has a row; the row counts as the later."""
    return run.submitted_at.timestamp() if run.submitted_at else 0, run.runs or 0, run.state.ended


def _follows(last: Observation, run: Observation) -> bool:
    if not last.state.ended or not last.ended_at or not run.submitted_at:
        return last.name == run.name or last.raw_state == "REQUEUED"
    return last.name == run.name and run.submitted_at - last.ended_at <= _REQUEUE_WITHIN


def group_steps(rows: Iterable[list[str]]) -> Iterator[Run]:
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
