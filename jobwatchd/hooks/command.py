"""Command hooks. Job data reaches them on standard input and in variables, never in the command line."""

import json
import threading
from typing import Any

from jobwatchd.config.values import argv_of
from jobwatchd.hooks.failure import DeliveryFailed
from jobwatchd.schedulers.runner import Command, Outage, Runner

_KEPT_OUTPUT = 4096
_JOB_VARIABLES = {
    "JOBWATCHD_CLUSTER": "cluster",
    "JOBWATCHD_JOB_ID": "job_id",
    "JOBWATCHD_JOB_NAME": "name",
    "JOBWATCHD_STATE": "state",
    "JOBWATCHD_REASON": "reason",
    "JOBWATCHD_EXIT_CODE": "exit_code",
}


def run_command(command: str | tuple[str, ...], event: dict[str, Any], timeout_s: float, stop: threading.Event) -> None:
    argv = argv_of(command)
    job = event.get("job", {})
    env = {name: "" if job.get(key) is None else str(job[key])[:4096] for name, key in _JOB_VARIABLES.items()}
    env["JOBWATCHD_EVENT_ID"] = event["id"]
    stdin = json.dumps(event).encode() + b"\n"
    reply, chunks = Runner(timeout_s, stop).stream(Command(argv, env=env, stdin=stdin, merge_stderr=True))
    tail = b""
    try:
        for chunk in chunks:
            tail = (tail + chunk.encode())[-_KEPT_OUTPUT:]
        problem = reply.ending() if reply.returncode else None
    except Outage as outage:
        problem = str(outage)
    if problem:
        output = tail.decode(errors="ignore").strip()
        raise DeliveryFailed(f"{problem}: {output}" if output else problem)
