"""Runs one local job, detached, and leaves its exit status in the job's folder. usage: wrapper FOLDER [ARG...]"""

import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from jobwatchd.processes import ProcessId
from jobwatchd.schedulers.local import spool

_TICK_S = 0.25
_KILL_AFTER_S = 10

Record = dict[str, Any]


def await_turn(folder: spool.JobFolder, request: Record) -> Record | None:
    """The job's status, if it is not to run at all."""
    while folder.path.exists() and not folder.cancel.exists():
        verdicts = [
            _is_met(kind, spool.JobFolder(folder.path.with_name(job_id)))
            for kind, job_ids in request["dependencies"].items()
            for job_id in job_ids
        ]
        if False in verdicts:
            return {"stopped_by": "dependency"}
        if all(verdicts) and not folder.hold.exists() and time.time() >= (request["begin"] or 0):
            return None
        time.sleep(_TICK_S)
    return {"stopped_by": "cancel"}


def _is_met(kind: str, other: spool.JobFolder) -> bool | None:
    """None while it may yet be."""
    progress = spool.read(other.progress) or {"processes": []}
    is_alive = any(ProcessId.parse(text).alive() is not False for text in progress["processes"])
    status = spool.read(other.status)
    if status is None and is_alive:
        return True if kind == "after" and "started_at" in progress else None
    if status is None:
        return kind in ("after", "after_any")  # it is lost, so nobody knows how it ended
    succeeded = status.get("returncode") == 0 and "stopped_by" not in status
    return {"after_ok": succeeded, "after_not_ok": not succeeded}.get(kind, True)


def run(folder: spool.JobFolder, request: Record, arguments: Sequence[str]) -> Record:
    try:
        script = _start(folder, request, arguments)
    except OSError as error:
        return {"error": f"{error.filename}: {error.strerror}"}
    status: Record = {"started_at": time.time()}
    # Whoever stops the wrapper means the job, and its status should still be written.
    signal.signal(signal.SIGTERM, lambda *_: _signal(script, signal.SIGTERM))
    with suppress(OSError):
        spool.write(folder.progress, status | {"processes": [str(ProcessId.own()), str(ProcessId.of(script.pid))]})
    deadline = time.monotonic() + (request["time_limit_s"] or float("inf"))
    while not _ends_within(script, _TICK_S):
        if folder.cancel.exists() or time.monotonic() > deadline:
            status["stopped_by"] = "cancel" if folder.cancel.exists() else "time limit"
            _signal(script, signal.SIGTERM)
            _ends_within(script, _KILL_AFTER_S)
            _signal(script, signal.SIGKILL)
    usage, own = resource.getrusage(resource.RUSAGE_CHILDREN), resource.getrusage(resource.RUSAGE_SELF)
    return status | {
        "returncode": script.returncode,
        "cpu_time_s": round(usage.ru_utime + usage.ru_stime),
        # The child began as a copy of this process, so a peak no higher than ours is not the script's.
        "max_rss_bytes": usage.ru_maxrss * 1024 if usage.ru_maxrss > own.ru_maxrss else None,
    }


def _start(folder: spool.JobFolder, request: Record, arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    keep, prefix = request["keep_variables"], spool.VARIABLE_PREFIX
    env = {
        name: value
        for name, value in os.environ.items()
        if (keep is None or name in keep) and not name.startswith(prefix)
    }
    env |= {name.removeprefix(prefix): value for name, value in os.environ.items() if name.startswith(prefix)}
    own_mask = os.umask(0o077)
    os.umask(own_mask if request["umask"] is None else request["umask"])
    with ExitStack() as files:
        files.callback(os.umask, own_mask)
        # The interpreter is started by name, because home folders are often mounted noexec.
        interpreter = os.fsdecode(folder.script.read_bytes().partition(b"\n")[0][2:]).split(maxsplit=1)
        outputs = {
            path: files.enter_context(Path(path).open("wb"))
            for path in {request["stdout_path"], request["stderr_path"]}
        }
        return subprocess.Popen(
            [*interpreter, folder.script, *arguments],
            cwd=request["work_dir"],
            env=env | {"PWD": request["work_dir"]},
            stdin=files.enter_context(Path(request["stdin_path"] or os.devnull).open("rb")),
            stdout=outputs[request["stdout_path"]],
            stderr=outputs[request["stderr_path"]],
            process_group=0,
        )


def _ends_within(script: subprocess.Popen[bytes], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        script.wait(seconds)
    return script.returncode is not None


def _signal(script: subprocess.Popen[bytes], number: int) -> None:
    with suppress(OSError):
        os.killpg(script.pid, number)


def _leave_status(folder: spool.JobFolder, status: Record) -> None:
    while folder.path.exists():
        try:
            spool.write(folder.status, status)
            folder.script.unlink(missing_ok=True)
            return
        except OSError:
            time.sleep(1)  # a full disk must not cost the status


def main(path: str, *arguments: str) -> None:
    folder = spool.JobFolder(Path(path))
    request = spool.read(folder.request) or {}
    if os.fork():
        os._exit(0)
    os.setsid()
    spool.write(folder.progress, {"processes": [str(ProcessId.own())]})
    print("ready", flush=True)
    with Path(os.devnull).open("r+b") as nothing:
        for descriptor in (0, 1, 2):
            os.dup2(nothing.fileno(), descriptor)
    status = await_turn(folder, request) or run(folder, request, arguments)
    _leave_status(folder, status | {"ended_at": time.time()})


if __name__ == "__main__":
    main(*sys.argv[1:])
