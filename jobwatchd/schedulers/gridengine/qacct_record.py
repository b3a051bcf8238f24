"""qacct's blocks: one for each run of each task, oldest first."""

import re
from collections.abc import Iterable

from jobwatchd.model.observation import Observation
from jobwatchd.model.states import Reason, State
from jobwatchd.model.units import clock_seconds, size_bytes
from jobwatchd.schedulers.gridengine.text import read_time
from jobwatchd.schedulers.text import Unreadable, integer, within_limit

Block = dict[str, str]

# Values of `failed`. After any other the job may have waited for another run, so its block is no outcome.
_EXITED = 0
_CLEAN_UP_FAILED = range(12, 17)
_KILLED = (17, 100)
_OVER_A_LIMIT = 37


def parse_block(text: str) -> Block:
    return {name: value.strip() for name, value in re.findall(r"^(\w+) +(.*)", within_limit(text), re.MULTILINE)}


def id_of(block: Block) -> str:
    task = block.get("taskid", "")
    return block["jobnumber"] + (f".{task}" if task.isdecimal() and int(task) else "")


def interpret(block: Block) -> Observation:
    """`finished` stands for a run that was not meant to be the last."""
    failed, status = _leading_number(block.get("failed")), _leading_number(block.get("exit_status"))
    if failed is None or status is None:
        raise Unreadable("it has no exit status")
    requests = dict(re.findall(r"\b(h_rt|h_vmem)=([^,\s]+)", block.get("category", "")))
    job = Observation(
        job_id=id_of(block),
        full_id=id_of(block),
        source="qacct",
        state=State.FINISHED,
        raw_state=" ".join(block["failed"].split()),
        name=block.get("jobname"),
        owner=block.get("owner"),
        queue=block.get("qname"),
        account=block.get("account"),
        submitted_at=read_time(block.get("qsub_time")),
        started_at=read_time(block.get("start_time")),
        cpus=integer(block.get("slots")),
        walltime_limit_s=clock_seconds(requests.get("h_rt")),
        mem_requested_bytes=size_bytes(requests.get("h_vmem")),
        details={name: value for name, value in block.items() if name != "submit_cmd"},
    )
    job.runs = int(job.started_at is not None)
    if job.started_at:
        job.hosts = block.get("hostname")
        job.walltime_s = clock_seconds(block.get("ru_wallclock", "").removesuffix("s"))
        job.cpu_time_s = clock_seconds(block.get("cpu", "").removesuffix("s"))
        # The kernel counts kilobytes, which qacct takes for bytes when it adds a unit.
        job.max_rss_bytes = integer(str((size_bytes(block.get("ru_maxrss")) or 0) * 1024)) or None
    if failed:
        job.message = f"failed {job.raw_state}"
    if (failed == _EXITED and job.started_at) or (status and failed in (*_CLEAN_UP_FAILED, *_KILLED, _OVER_A_LIMIT)):
        _read_outcome(job, block, failed, status)
    return job


def _read_outcome(job: Observation, block: Block, failed: int, status: int) -> None:
    job.state = State.FAILED if status else State.SUCCEEDED
    job.ended_at = read_time(block.get("end_time"))
    job.exit_code, job.raw_exit_status = status if status < 256 else None, str(status)
    # A plain `exit 137` also reads "137 (Killed)", so only `failed` tells of a signal.
    if failed in (*_KILLED, _OVER_A_LIMIT) and 128 < status < 256:
        job.signal = status - 128
    job.stopped = failed in _KILLED
    if failed == _OVER_A_LIMIT:  # it does not say which
        memory_limit = (job.mem_requested_bytes or 0) * (job.cpus or 1)
        if job.walltime_limit_s and (job.walltime_s or 0) >= job.walltime_limit_s - 1:
            job.state = State.TIMEOUT
        elif memory_limit and (size_bytes(block.get("maxvmem")) or 0) >= memory_limit:
            job.reason = Reason.OUT_OF_MEMORY


def join_runs(runs: Iterable[Observation]) -> list[Observation]:
    """The last run of each job that had one id. Rescheduling moves the submit time, as a reuse of the id does."""
    jobs: list[Observation] = []
    for run in runs:
        last = jobs[-1] if jobs else None
        if last and _follows(last, run):
            if run.submitted_at != last.submitted_at:
                run.requeued_at = run.submitted_at
            run.submitted_at, run.runs = last.submitted_at, (last.runs or 0) + (run.runs or 0)
            jobs[-1] = run
        else:
            jobs.append(run)
    return jobs


def _follows(last: Observation, run: Observation) -> bool:
    if last.owner != run.owner:
        return False
    is_same_submission = run.submitted_at in (last.submitted_at, last.requeued_at)
    return is_same_submission or (last.state is State.FINISHED and last.name == run.name)


def _leading_number(text: str | None) -> int | None:
    match = re.match(r"\d{1,9}\b", text or "", re.ASCII)
    return int(match[0]) if match else None
