"""What a cancel has to know of a job, and of the jobs that wait for it."""

import re
from contextlib import suppress

from jobwatchd.model.batches import batched
from jobwatchd.model.errors import SchedulerError
from jobwatchd.schedulers.pbs.ids import array_or_job
from jobwatchd.schedulers.runner import Command, Runner

_ID = r"\d+(?:\[\d*\])?"
_IDS_PER_CALL = 100

Record = dict[str, str]


def own_records(runner: Runner, job_id: str) -> dict[str, Record]:
    """Of this job, or of this array's tasks. Asked about an array, Torque can print unrelated jobs too."""
    records = _records(runner, *(["-t"] if job_id.endswith("[]") else []), job_id)
    return {key: record for key, record in records.items() if job_id in (key, array_or_job(key))}


def needing_success(runner: Runner, job_id: str) -> list[str]:
    """The owner's jobs that need this one to succeed, if it or one of its tasks has not started.

    Their own records are read, because the other side's list is missing for Torque's arrays and stale on PBS Pro.
    """
    waiting = {key: it for key, it in own_records(runner, job_id).items() if it.get("job_state") in ("Q", "H", "W")}
    owner = next((record.get("Job_Owner", "").partition("@")[0] for record in waiting.values()), "")
    if not owner:
        return []
    doomed = {*waiting, *map(array_or_job, waiting)}
    held = re.findall(rf"^{_ID}", _ask(runner, "qselect", "-u", owner, "-s", "H"), re.MULTILINE)
    found = [
        array_or_job(key)
        for some in batched(held, _IDS_PER_CALL)
        for key, record in _records(runner, *some).items()
        for needs in re.findall(r"(?:^|,)afterok(?:array)?(:[^,]*)", record.get("depend", ""))
        if doomed.intersection(re.findall(rf":({_ID})(?=[.:@]|$)", needs))
    ]
    return list(dict.fromkeys(found))


def _records(runner: Runner, *arguments: str) -> dict[str, Record]:
    text = _ask(runner, "qstat", "-f", *arguments).replace("\n\t", "")
    _, *parts = re.split(rf"(?m)^Job Id: ({_ID})", text)
    return {
        key: dict(re.findall(r"(?m)^    (job_state|Job_Owner|depend) = (.*)", body))
        for key, body in zip(parts[::2], parts[1::2], strict=True)
    }


def _ask(runner: Runner, *argv: str) -> str:
    """Nothing if it cannot be asked, which must not stand in the way of the cancel."""
    with suppress(SchedulerError):
        return "".join(runner.stream(Command(argv))[1])
    return ""
