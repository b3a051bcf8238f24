"""qstat's XML. Fields are picked out by name, so no DTD or entity is ever read, and a bad byte spoils nothing."""

import re
from xml.sax.saxutils import unescape

from jobwatchd.model.ids import parse_indices
from jobwatchd.model.observation import Observation
from jobwatchd.model.states import WAITING, State
from jobwatchd.model.units import clock_seconds, size_bytes
from jobwatchd.schedulers.gridengine.ids import task_id
from jobwatchd.schedulers.gridengine.text import read_time
from jobwatchd.schedulers.text import UnknownState, from_epoch, integer, within_limit

# Son of Grid Engine spells the first one so.
_ESCAPES = {"%lt;": "<", "&quot;": '"', "&apos;": "'"}
_FIELD = re.compile(r"<(\w+)>([^<]*)</\1>")
_REQUEST = re.compile(r'<hard_request name="([^"<]*)"[^<>]*>([^<]*)<')
_ARRAY_BIT = 128  # of JB_type


def field(record: str, name: str) -> str:
    match = re.search(f"<{name}>([^<]*)</", record)
    return unescape(match[1], _ESCAPES) if match else ""


def state_of(letters: str) -> State | None:
    """`h` on a running job does not stop it, and `d` only says that a kill is on its way."""
    if not re.fullmatch(r"[dEhqwrRsStTNP]+", letters):
        return None
    if set(letters) & set("sSTNP"):
        return State.SUSPENDED
    if set(letters) & set("rt"):
        return State.RUNNING
    return State.HELD if set(letters) & set("Eh") else State.QUEUED


def interpret(job_id: str, entry: str, detail: str = "") -> Observation:
    """`entry` is from the listing. `detail` is from `qstat -j`, and has the job's environment, so it is not kept."""
    fields = {name: unescape(value, _ESCAPES) for name, value in _FIELD.findall(within_limit(entry))}
    requests = {name: unescape(value, _ESCAPES) for name, value in _REQUEST.findall(entry)}
    letters = fields.get("state", "")
    if (state := state_of(letters)) is None:
        raise UnknownState(letters)
    queue, _, host = fields.get("queue_name", "").partition("@")
    job = Observation(
        job_id=job_id,
        full_id=job_id,
        source="qstat",
        state=state,
        raw_state=letters,
        name=fields.get("JB_name"),
        owner=fields.get("JB_owner"),
        queue=queue or None,
        account=field(detail, "JB_account") or None,
        work_dir=field(detail, "JB_cwd") or None,
        cpus=integer(fields.get("slots")),
        walltime_limit_s=clock_seconds(requests.get("h_rt")),
        mem_requested_bytes=size_bytes(requests.get("h_vmem")),
        details=fields | requests,
    )
    submitted = read_time(fields.get("JB_submission_time")) or from_epoch(field(detail, "JB_submission_time"))
    # Rescheduling moves the submit time, and in an array that of every task.
    if "R" in letters or "tasks" in fields:
        job.requeued_at = submitted
    else:
        job.submitted_at = submitted
    if state not in WAITING:
        job.started_at, job.hosts = read_time(fields.get("JAT_start_time")), host or None
    if "E" in letters:
        job.message = _error(detail, job_id.partition(".")[2] or "1") or "in an error state; `qstat -j` has the cause"
    return job


def declared_tasks(number: str, detail: str) -> list[str]:
    """All that were submitted, the ended ones too. Raises `ValueError`."""
    if not (integer(field(detail, "JB_type")) or 0) & _ARRAY_BIT:
        return []
    structure = detail.partition("<JB_ja_structure>")[2]
    first, last, step = (field(structure, f"RN_{name}") for name in ("min", "max", "step"))
    return [task_id(number, index) for index in parse_indices(f"{first}-{last}:{step}")]


def _error(detail: str, index: str) -> str:
    task = detail.partition(f"<JAT_task_number>{index}<")[2].partition("<JAT_task_number>")[0]
    return field(task, "QIM_message").strip()[:1000]
