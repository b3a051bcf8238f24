"""What one job's record in PBS Pro's qstat means."""

from datetime import UTC, timedelta, timezone, tzinfo

from jobwatchd.model.observation import Followup, Observation
from jobwatchd.model.states import WAITING, Reason, State, Trouble
from jobwatchd.schedulers.pbs import statuses
from jobwatchd.schedulers.pbs.attributes import Attributes, add_run, declared_tasks, observe, read_time
from jobwatchd.schedulers.pbs.ids import is_array
from jobwatchd.schedulers.pbs.zones import offset_between
from jobwatchd.schedulers.text import UnknownState, from_epoch, integer

STATES = {
    "Q": State.QUEUED,
    "W": State.QUEUED,
    "T": State.QUEUED,
    "M": State.QUEUED,
    "H": State.HELD,
    "R": State.RUNNING,
    "B": State.RUNNING,
    "S": State.SUSPENDED,
    "U": State.SUSPENDED,
    "E": State.EXITING,
    "F": State.FINISHED,
    "X": State.FINISHED,
}
MOVED = "M"
# How the comment of a job begins that waiting will not help.
NEVER_STARTS = ("Can Never Run", "job held, too many failed attempts", "Job Array Held, too many failed attempts")

_DELETED, _ENDED, _FAILED = "91", "92", "93"
_SAME_MOMENT = timedelta(seconds=30)
# Not run_count, which the user can set.
_SIGNS_OF_A_RUN = ("stime", "exec_host", "session_id", "resources_used.walltime")


def interpret(full_id: str, attributes: Attributes, zone: tzinfo | None) -> Observation:
    zone = _true_zone(attributes, zone)
    job = observe(full_id, "qstat", attributes, zone)
    if _has_output_elsewhere(job, attributes):
        _locate_output(job, attributes)
    job.raw_state = attributes["job_state"]
    if job.raw_state not in STATES:
        raise UnknownState(job.raw_state)
    job.state = STATES[job.raw_state]
    if is_over := job.state.ended:
        get = attributes.get
        job.ended_at = read_time(get("history_timestamp") or get("mtime"), zone)
        if _echoes_parent(job, attributes):
            return _read_echo(job, attributes)
    job.message = attributes.get("comment")
    if job.state in WAITING and (job.message or "").startswith(NEVER_STARTS):
        job.warning = Trouble.NEVER_STARTS
    if is_array(job.job_id):
        job.members = declared_tasks(job.job_id, attributes)
    elif is_over:
        _read_outcome(job, attributes)
    if job.state not in WAITING and not job.never_ran:
        add_run(job, attributes, zone)
        # Until the job has ended, obittime is that of the run before a requeue.
        if job.state.ended:
            job.ended_at = read_time(attributes.get("obittime"), zone) or job.ended_at
    return job


def _true_zone(attributes: Attributes, zone: tzinfo | None) -> tzinfo | None:
    """A finished job has one moment both as text and in seconds, which shows a wrapper that ignored TZ."""
    finished = from_epoch(attributes.get("history_timestamp"))
    if finished is None or zone is not UTC:
        return zone
    # A restart of the server moves the one, and a slow copy of the output parts the other from the end.
    changed = read_time(attributes.get("mtime"), UTC)
    if changed is None or abs(changed - finished) <= _SAME_MOMENT:
        return zone
    ended = read_time(attributes.get("obittime"), UTC)
    offset = offset_between(changed, finished, _SAME_MOMENT)
    return timezone(offset) if offset and ended and offset == offset_between(ended, finished, _SAME_MOMENT) else zone


def _has_output_elsewhere(job: Observation, attributes: Attributes) -> bool:
    is_folder = (job.stdout_path or "").endswith("/") or (job.stderr_path or "").endswith("/")
    return is_folder or attributes.get("Keep_Files", "n") != "n"


def _locate_output(job: Observation, attributes: Attributes) -> None:
    """The attributes say where output was asked to go. A folder or -k changes the name of the file."""
    get = attributes.get
    number, _, index = job.job_id.removesuffix("]").partition("[")
    index = "^array_index^" if is_array(job.job_id) else index
    kept, join = get("Keep_Files", ""), get("Join_Path")

    def locate(path: str | None, letter: str, ending: str) -> str | None:
        if letter in kept and "d" not in kept:
            # On the node, in the folder that the job starts in, which is not known before it does.
            folder = get("jobdir")
            return folder and f"{folder}/{job.name}.{letter}{number}" + (index and f".{index}")
        if path and path.endswith("/"):
            return f"{path}{job.full_id or ''}.{ending}".replace(f"{number}[]", f"{number}[{index}]")
        return path

    out, error = locate(job.stdout_path, "o", "OU"), locate(job.stderr_path, "e", "ER")
    job.stdout_path, job.stderr_path = error if join == "eo" else out, out if join == "oe" else error


def _echoes_parent(job: Observation, attributes: Attributes) -> bool:
    """A subjob with no record of its own is shown with its parent's substate and status."""
    is_subjob = job.job_id.endswith("]") and not is_array(job.job_id)
    return is_subjob and (not job.runs or attributes.get("comment") == "Subjob finished")


def _read_echo(job: Observation, attributes: Attributes) -> Observation:
    job.details = job.runs = None
    job.followup, job.guess = Followup.REQUIRED, True
    if attributes.get("substate") == _DELETED:
        # Deleting an array erases the records of the subjobs that had ended, so only a log can tell those apart.
        job.state, job.never_ran = State.CANCELLED, True
    elif "depend" in attributes and "stime" not in attributes and "Exit_status" not in attributes:
        # The array never began: the server removed it.
        job.state, job.never_ran, job.reason = State.CANCELLED, True, Reason.DEPENDENCY
    return job


def _read_outcome(job: Observation, attributes: Attributes) -> None:
    substate, status = attributes.get("substate"), integer(attributes.get("Exit_status"))
    has_started = not attributes.keys().isdisjoint(_SIGNS_OF_A_RUN)
    if status or (status == 0 and (has_started or job.runs)):
        statuses.apply_status(job, status, statuses.PBSPRO)
    if substate == _DELETED:
        preempted = "terminated by Scheduler@" in attributes.get("comment", "")
        statuses.apply_delete(job, Reason.PREEMPTED if preempted else None)
        # A negative status here is left over from a requeue, after which the job waited.
        job.never_ran = job.state is State.CANCELLED and (not has_started if status is None else status < 0)
        job.message = attributes.get("comment")
    elif substate == _FAILED and not status:
        job.state, job.exit_code, job.raw_exit_status = State.FAILED, None, None
        job.followup, job.guess = Followup.REQUIRED, True
    elif substate == _ENDED and not has_started and "Exit_status" not in attributes:
        job.never_ran = True
        statuses.apply_delete(job, Reason.DEPENDENCY if "depend" in attributes else None)
    elif substate not in (_ENDED, _FAILED):
        job.followup = Followup.REQUIRED
    elif job.stopped:
        # If the server restarts while a deleted job is exiting, only the logs remember the delete.
        job.followup = Followup.OPTIONAL
