"""The facts in a job's attributes, which qstat and the logs of both dialects name nearly alike."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from jobwatchd.model.ids import parse_indices, task_id
from jobwatchd.model.observation import Observation, dependencies
from jobwatchd.model.states import State
from jobwatchd.model.units import clock_seconds, size_bytes
from jobwatchd.schedulers.pbs.ids import short_id
from jobwatchd.schedulers.text import Unreadable, from_epoch, in_zone, integer

Attributes = Mapping[str, str]

# The environment and the command line may hold secrets.
PRIVATE = frozenset(
    {"Variable_List", "submit_args", "job_arguments", "Submit_arguments", "argument_list", "executable"}
)
_MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
MONTHS = {name: number for number, name in enumerate(_MONTH_NAMES, 1)}
_MONTH_DIGITS = {name: f"{number:02}" for name, number in MONTHS.items()}

_TEXT_TIME = re.compile(r"\w{3} (\w{3}) +(\d+) (\d\d:\d\d:\d\d) (\d{4})")
_WORK_DIR = re.compile(r",PBS_O_WORKDIR=([^,\n\\]*+(?:\\,?[^,\n\\]*+)*+)")
_SLOT_RANGE = re.compile(r"[/,](\d{1,6})(?:-(\d{1,6}))?", re.ASCII)


@lru_cache(maxsize=4096)
def read_time(text: str | None, zone: tzinfo | None) -> datetime | None:
    """Epoch seconds, or qstat's `Fri Dec 25 11:47:12 2026`."""
    match = _TEXT_TIME.fullmatch(text or "")
    if match is None:
        return from_epoch(text)
    month, day, clock, year = match.groups()
    try:
        iso = f"{year}-{_MONTH_DIGITS[month]}-{day.zfill(2)} {clock}"
        return datetime.fromisoformat(iso + "Z") if zone is UTC else in_zone(datetime.fromisoformat(iso), zone)
    except (KeyError, ValueError, OverflowError):
        return None


def owner_of(text: str | None) -> str | None:
    return text.partition("@")[0] if text else None


def work_dir_in(variables: str) -> str | None:
    """PBS Pro and older Torque name the folder only among the job's variables."""
    match = _WORK_DIR.search(f",{variables}")
    return match[1].replace("\\,", ",") if match else None


def observe(full_id: str, source: str, attributes: Attributes, zone: tzinfo | None) -> Observation:
    """The facts that hold whatever the job's state, which the caller has yet to set. It may keep `attributes`."""
    get = attributes.get
    job_id = short_id(full_id)
    stdout_path, stderr_path = output_path(get("Output_Path"), job_id), output_path(get("Error_Path"), job_id)
    if (join := get("Join_Path")) == "oe":
        stderr_path = stdout_path
    elif join == "eo":
        stdout_path = stderr_path
    # Python passes more than 15 keywords through a dict, which is slower than setting them.
    job = Observation(job_id=job_id, full_id=full_id, source=source, state=State.UNKNOWN, details=_public(attributes))
    job.name = get("Job_Name") or get("jobname")
    job.owner = owner_of(get("Job_Owner") or get("owner") or get("user"))
    job.queue, job.account = get("queue"), get("Account_Name") or get("account")
    job.submitted_at = read_time(get("ctime"), zone)
    job.runs = integer(get("run_count") or get("start_count"))
    job.work_dir, job.stdout_path, job.stderr_path = get("init_work_dir"), stdout_path, stderr_path
    job.depends_on = _depends_on(attributes["depend"]) if "depend" in attributes else None
    job.cpus, job.gpus = _cpus(attributes), _gpus(attributes)
    job.walltime_limit_s = clock_seconds(get("Resource_List.walltime"))
    job.mem_requested_bytes = size_bytes(get("Resource_List.mem") or get("Resource_List.vmem"))
    return job


def add_run(job: Observation, attributes: Attributes, zone: tzinfo | None) -> None:
    """Only for a job whose last run started: a requeued job still shows the run before."""
    get = attributes.get
    job.started_at = read_time(get("stime") or get("start_time") or get("start"), zone)
    if places := get("exec_host"):
        job.hosts = _hosts(places)
    job.walltime_s = clock_seconds(get("resources_used.walltime"))
    job.cpu_time_s = clock_seconds(get("resources_used.cput"))
    # A job that ends before the node's first sample reports 0kb.
    job.max_rss_bytes = size_bytes(get("resources_used.mem")) or None


def declared_tasks(array_id: str, attributes: Attributes) -> list[str] | None:
    get = attributes.get
    indices = get("job_array_request") or get("array_indices_submitted") or get("array_indices")
    try:
        return [task_id(array_id, index) for index in parse_indices(indices)] if indices else None
    except ValueError as error:
        raise Unreadable(str(error)) from None


def output_path(text: str | None, job_id: str) -> str | None:
    if not text:
        return None
    if "^array_index^" in text and not job_id.endswith("[]"):
        text = text.replace("^array_index^", job_id.partition("[")[2].rstrip("]"))
    host, mark, rest = text.partition(":/")
    return f"/{rest}" if mark and "/" not in host else text


def _hosts(places: str) -> str:
    if "+" not in places:
        return places.partition("/")[0]
    return ",".join(dict.fromkeys(place.partition("/")[0] for place in places.split("+")))


def _public(attributes: Attributes) -> dict[str, str]:
    if isinstance(attributes, dict) and attributes.keys().isdisjoint(PRIVATE):
        return attributes
    return {key: value for key, value in attributes.items() if key not in PRIVATE}


def _cpus(attributes: Attributes) -> int | None:
    """On Torque, a site's default for `ncpus` stands beside whatever the job asked for in other words."""
    get = attributes.get
    ncpus = integer(get("Resource_List.ncpus"))
    if ncpus is not None and ("Resource_List.select" in attributes or "exec_vnode" in attributes):
        return ncpus
    requested = max(_total_on_nodes(get("Resource_List.nodes", ""), "ppn", 1), integer(get("Resource_List.procs")) or 0)
    given = integer(get("total_execution_slots")) or _slots(get("exec_host", ""))
    return max(ncpus or 0, requested, given) or None


def _gpus(attributes: Attributes) -> int | None:
    get = attributes.get
    if count := get("Resource_List.ngpus"):
        return integer(count) or None
    nodes = get("Resource_List.nodes", "")
    return (_total_on_nodes(nodes, "gpus", 0) if ":gpus=" in nodes else integer(get("Resource_List.gpus"))) or None


def _depends_on(depend: str) -> str | None:
    """What follows a backslash and a colon is a port."""
    lists = re.findall(r"(?:^|,)(after\w*)(:[^,]*)", depend)
    return dependencies((kind, it) for kind, ids in lists for it in re.findall(r"(?<!\\):(\d{1,18}(?:\[\d*\])?)", ids))


def _total_on_nodes(nodes: str, resource: str, default: int) -> int:
    """Of a request such as `2:ppn=8+node07:ppn=4`."""
    total = 0
    for request in filter(None, nodes.split("+")):
        per_node = re.search(rf":{resource}=(\d{{1,6}})", request)
        total += (integer(request.partition(":")[0][:9]) or 1) * (int(per_node[1]) if per_node else default)
    return total


def _slots(places: str) -> int:
    """Of `a/0+a/1`, or of `a/0-3,6+b/0` as Torque writes it since release 5."""
    return sum(int(last or first) - int(first) + 1 for first, last in _SLOT_RANGE.findall(places))
