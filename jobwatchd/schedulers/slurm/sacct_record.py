"""What sacct's rows say about a job: its runs, their steps and the outcome."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from jobwatchd.model.observation import USAGE, Observation
from jobwatchd.model.states import Reason, State, Trouble
from jobwatchd.model.tracked import Tracked
from jobwatchd.model.units import clock_seconds, size_bytes
from jobwatchd.schedulers.slurm import gpus
from jobwatchd.schedulers.slurm.ids import alias_of
from jobwatchd.schedulers.slurm.states import apply_outcome, is_a_failed_step, require_state, time_limit
from jobwatchd.schedulers.text import from_epoch, integer

# Slurm itself writes these; a user chooses the text of the others.
OWN_COLUMNS = (
    *("JobID", "State", "ExitCode", "Reason", "User", "Submit", "Start", "End", "NodeList", "Partition", "NNodes"),
    *("AllocCPUS", "ReqCPUS", "Timelimit", "ElapsedRaw", "TotalCPU", "MaxRSS", "ReqMem", "AllocTRES", "JobIDRaw"),
)
TEXT_COLUMNS = ("Account", "JobName", "WorkDir")
COLUMNS = (*OWN_COLUMNS, *TEXT_COLUMNS)
# The largest 64-bit number, after rounding.
_UNSET_MEMORY = "1844674407370955"
_NO_OTHER_REASON = ("Dependency", "None")
# Slurm can requeue an ended job only while squeue still has it.
_REQUEUE_WITHIN = timedelta(hours=1)

Fields = dict[str, str]


@dataclass
class Run:
    """One run of one job, with its steps."""

    fields: Fields
    steps: list[Fields] = field(default_factory=list)


def is_placeholder(fields: Mapping[str, str]) -> bool:
    """Told of a job's step or end before its start, slurmdbd makes up the rest: root's `allocation`, by its raw id."""
    get = fields.get
    return (
        get("ReqMem", "").startswith(_UNSET_MEMORY)
        or (get("Partition") == "" and get("ReqCPUS") == "0")
        or (get("JobName") == "allocation" and get("WorkDir") == "")
    )


def lacks_its_end(run: Observation) -> bool:
    """A start that is told late carries the job's final state, while the exit code still reads 0:0."""
    return run.state.ended and not is_a_time((run.details or {}).get("End", ""))


def is_a_time(text: str) -> bool:
    """Behind a wrapper that drops our environment it is a date, which we do not read, as its zone is not known."""
    return text[:1].isdigit()


def add_text(job: Observation, text: Mapping[str, str]) -> None:
    job.name, job.account, job.work_dir = (text.get(column) or None for column in ("JobName", "Account", "WorkDir"))
    if job.details is not None:
        job.details = {**job.details, **{column: text[column] for column in TEXT_COLUMNS if column in text}}


def outcome_alone(run: Observation, job_id: str) -> Observation:
    """What is true in a placeholder."""
    facts = ("source", "state", "raw_state", "reason", "exit_code", "signal", "raw_exit_status", "never_ran", "hosts")
    times = ("submitted_at", "ended_at")
    return Observation(job_id=job_id, **{name: getattr(run, name) for name in (*facts, *times, *USAGE)})


def interpret(run: Run) -> Observation:
    fields = run.fields
    raw_state, _, canceller = fields["State"].partition(" ")
    job = Observation(
        job_id=fields["JobID"],
        full_id=fields["JobID"],
        alias=alias_of(fields["JobID"], fields["JobIDRaw"]) if "[" not in fields["JobID"] else None,
        source="sacct",
        state=require_state(raw_state, ""),
        raw_state=fields["State"],
        owner=fields["User"] or None,
        queue=fields["Partition"] or None,
        submitted_at=from_epoch(fields["Submit"]),
        ended_at=from_epoch(fields["End"]),
        cpus=integer(fields["AllocCPUS"]) or integer(fields["ReqCPUS"]),
        gpus=gpus.counted(fields["AllocTRES"]),
        walltime_limit_s=time_limit(fields["Timelimit"]),
        details=fields,
    )
    add_text(job, fields)
    job.mem_requested_bytes = _memory(fields, job.cpus)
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
        # Slurm names whoever cancelled a job, except itself. For arrays, and in newer releases, it drops the reason.
        if (
            raw_state == "CANCELLED"
            and job.never_ran
            and not canceller
            and fields["Reason"].startswith(_NO_OTHER_REASON)
        ):
            job.reason = Reason.DEPENDENCY
        elif raw_state == "FAILED" and not job.reason and _last_step_ran_out_of_memory(run):
            job.reason = Reason.OUT_OF_MEMORY
        elif job.state is State.SUCCEEDED and any(is_a_failed_step(it["ExitCode"]) for it in _srun_steps(run)):
            job.warning = Trouble.STEP_FAILED
    return job


def _memory(fields: Fields, cpus: int | None) -> int | None:
    """Before 21.08 it is given for each CPU or for each node."""
    text = fields["ReqMem"]
    count = {"c": cpus, "n": integer(fields.get("NNodes"))}.get(text[-1:], 1)
    size = (size_bytes(text.rstrip("cn")) or 0) * (count or 0)
    return size if 0 < size < 2**63 else None


def _srun_steps(run: Run) -> list[Fields]:
    return [step for step in run.steps if step["JobID"].rpartition(".")[2][:1].isdigit()]


def _last_step_ran_out_of_memory(run: Run) -> bool:
    """Newer releases then call the job just FAILED."""
    started = _srun_steps(run)
    return bool(started) and started[-1].get("State") == "OUT_OF_MEMORY"


def join_runs(runs: Iterable[Observation]) -> list[Observation]:
    """The last run of each job that had one id. A requeue and a reuse of the id both look like a new submission."""
    jobs: list[Observation] = []
    distinct = {(run.submitted_at, run.started_at, run.ended_at, run.raw_state): run for run in runs}
    for run in sorted(distinct.values(), key=by_submission):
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


def as_later_run(seen: Observation, job: Tracked) -> Observation | None:
    """A run that began and was requeued while slurmdbd was down can lack a record. The row stands in for that."""
    if not (job.submitted_at and job.changed_at and seen.submitted_at and seen.submitted_at > job.submitted_at):
        return None
    open_until = job.ended_at or job.changed_at + _REQUEUE_WITHIN
    if job.superseded or (seen.owner, seen.name) != (job.owner, job.name) or seen.submitted_at > open_until:
        return None
    runs = job.runs if seen.ended_at == job.ended_at else max(job.runs or 0, (seen.runs or 0) + bool(job.runs))
    return replace(seen, submitted_at=job.submitted_at, requeued_at=seen.requeued_at or seen.submitted_at, runs=runs)


def by_submission(run: Observation) -> tuple[float, int, bool]:
    """A range of waiting tasks can overlap a task that already has a row; the row counts as the later."""
    return run.submitted_at.timestamp() if run.submitted_at else 0, run.runs or 0, run.state.ended


def _follows(last: Observation, run: Observation) -> bool:
    if not last.state.ended or not last.ended_at or not run.submitted_at:
        return last.name == run.name or last.raw_state == "REQUEUED"
    return last.name == run.name and run.submitted_at - last.ended_at <= _REQUEUE_WITHIN


def group_steps(rows: Iterable[list[str]], columns: Sequence[str]) -> Iterator[Run]:
    run = None
    for values in rows:
        fields = dict(zip(columns, values, strict=False))
        if "." not in fields["JobID"]:
            if run:
                yield run
            run = Run(fields)
        elif run and len(fields) == len(columns):
            run.steps.append(fields)
    if run:
        yield run
