"""Runs one local job, detached, and leaves its exit status in the job's folder. usage: wrapper FOLDER [ARG...]"""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from jobwatchd.processes import ProcessId
from jobwatchd.schedulers.local import spool


def run(folder: spool.JobFolder, request: dict[str, Any], arguments: list[str]) -> dict[str, Any]:
    with ExitStack() as files:
        try:
            output = files.enter_context(Path(request["stdout_path"]).open("wb"))
            script = subprocess.Popen(
                [*_interpreter(folder.script), folder.script, *arguments],
                cwd=request["work_dir"],
                stdout=output,
                stderr=output,
                process_group=0,
            )
        except OSError as error:
            return {"error": f"{error.filename}: {error.strerror}"}
    started_at = time.time()
    # Whoever stops the wrapper means the job, and its status should still be written.
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(script.pid, signal.SIGTERM))
    with suppress(OSError):
        processes = [str(ProcessId.own()), str(ProcessId.of(script.pid))]
        spool.write(folder.progress, {"processes": processes, "started_at": started_at})
    returncode = script.wait()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    own_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "returncode": returncode,
        "started_at": started_at,
        "cpu_time_s": round(usage.ru_utime + usage.ru_stime),
        # The child began as a copy of this process, so a peak no higher than ours is not the script's.
        "max_rss_bytes": usage.ru_maxrss * 1024 if usage.ru_maxrss > own_peak else None,
    }


def _interpreter(script: Path) -> list[str]:
    """As the kernel would choose it; but home folders are often mounted noexec."""
    with script.open("rb") as file:
        first = os.fsdecode(file.readline(4096))
    return (first.startswith("#!") and first[2:].strip().split(maxsplit=1)) or ["/bin/sh"]


def _leave_status(folder: spool.JobFolder, status: dict[str, Any]) -> None:
    while folder.path.exists():
        try:
            spool.write(folder.status, status)
            folder.script.unlink()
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
    _leave_status(folder, run(folder, request, list(arguments)) | {"ended_at": time.time()})


if __name__ == "__main__":
    main(*sys.argv[1:])
