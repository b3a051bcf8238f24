"""What one job's record in Torque's qstat means."""

import re
from datetime import tzinfo
from xml.etree import ElementTree

from jobwatchd.model.observation import Followup, Observation
from jobwatchd.model.states import WAITING, Reason, State
from jobwatchd.schedulers.pbs import statuses
from jobwatchd.schedulers.pbs.attributes import (
    PRIVATE,
    Attributes,
    add_run,
    declared_tasks,
    observe,
    read_time,
    work_dir_in,
)
from jobwatchd.schedulers.pbs.ids import is_array
from jobwatchd.schedulers.text import UnknownState, Unreadable, integer, within_limit

STATES = {
    "Q": State.QUEUED,
    "W": State.QUEUED,
    "T": State.QUEUED,
    "H": State.HELD,
    "R": State.RUNNING,
    "S": State.SUSPENDED,
    "E": State.EXITING,
    "C": State.FINISHED,
}

# Torque lets control characters through, and XML forbids them.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#x?[0-9A-Fa-f]{1,2};")
_PRIVATE_ELEMENT = re.compile(rf"<({'|'.join(sorted(PRIVATE))})>(.*?)</\1>", re.DOTALL)


def parse_xml(record: str) -> tuple[str, dict[str, str]]:
    """Read the inside of one <Job>. Wrapped in an element, it cannot declare a DTD or entities."""
    variables = next(
        (text for key, text in _PRIVATE_ELEMENT.findall(within_limit(record)) if key == "Variable_List"), ""
    )
    try:
        job = ElementTree.fromstring(f"<Job>{_NOT_XML.sub('', _PRIVATE_ELEMENT.sub('', record))}</Job>")
    except ElementTree.ParseError:
        raise Unreadable("it is not well-formed XML") from None
    attributes: dict[str, str] = {}
    for element in job:
        if len(element):
            attributes.update((f"{element.tag}.{part.tag}", part.text or "") for part in element)
        else:
            attributes[element.tag] = element.text or ""
    if "init_work_dir" not in attributes and (work_dir := work_dir_in(variables)):
        attributes["init_work_dir"] = work_dir
    return attributes.pop("Job_Id", ""), attributes


def interpret(full_id: str, attributes: Attributes, zone: tzinfo | None) -> Observation:
    job = observe(full_id, "qstat", attributes, zone)
    job.raw_state = attributes.get("job_state", "")
    if job.raw_state not in STATES:
        raise UnknownState(job.raw_state)
    job.state = STATES[job.raw_state]
    job.message = attributes.get("comment")
    if is_array(job.job_id):
        job.members = declared_tasks(job.job_id, attributes)
    elif job.state is State.FINISHED:
        _read_outcome(job, attributes)
        job.ended_at = read_time(attributes.get("comp_time") or attributes.get("mtime"), zone)
    if job.state not in WAITING and not job.never_ran:
        add_run(job, attributes, zone)
    return job


def _read_outcome(job: Observation, attributes: Attributes) -> None:
    status = integer(attributes.get("exit_status"))
    # A requeue clears these, but leaves exit_status and start_time behind.
    ran = any(key in attributes for key in ("comp_time", "exec_host", "resources_used.walltime"))
    if not ran and (status is None or status >= 0):
        job.never_ran = True
        job.raw_exit_status = attributes.get("exit_status")
        by_dependency = "result of dependency" in attributes.get("comment", "")
        statuses.apply_delete(job, Reason.DEPENDENCY if by_dependency else None)
        if status is not None and not by_dependency:
            job.followup, job.guess = Followup.REQUIRED, True
    elif status is not None:
        statuses.apply_status(job, status, statuses.TORQUE)
        if "comp_time" not in attributes or (job.signal and job.stopped):
            job.followup = Followup.REQUIRED
        elif status > 0:
            # With exit_code_canceled_job, a site's own number stands for a delete.
            job.followup = Followup.OPTIONAL
