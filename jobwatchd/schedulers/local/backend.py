"""Starting local jobs."""

import re
import socket
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from jobwatchd.model.errors import SchedulerError, UsageError
from jobwatchd.model.spec import JobSpec
from jobwatchd.processes import user_name
from jobwatchd.schedulers.base import Backend, LiveQueue, Source
from jobwatchd.schedulers.local import spool
from jobwatchd.schedulers.local.sources import Process, Status
from jobwatchd.schedulers.runner import Command


class Local(Backend):
    per_host = True

    def sources(self) -> tuple[LiveQueue, Sequence[Source]]:
        return Process(self.site), [Status(self.site)]

    @staticmethod
    def parse_id(text: str) -> list[str]:
        return [str(int(text))] if re.fullmatch(r"[0-9]{1,18}", text) else []

    def submit(self, spec: JobSpec) -> str:
        try:
            script = Path(spec.script).read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read {spec.script}: {error.strerror}") from None
        try:
            folder = self._new_folder()
            job_id = folder.path.name
            output = str(Path.cwd() / f"{self.site.name}-{job_id}.out")
            request = {
                "name": spec.name or Path(spec.script).name,
                "owner": user_name(),
                "host": socket.gethostname(),
                "submitted_at": time.time(),
                "work_dir": str(Path.cwd()),
                "stdout_path": output,
                "stderr_path": output,
            }
            folder.script.write_bytes(script)
            spool.write(folder.request, request)
        except OSError as error:
            raise SchedulerError(f"cannot write to {self.site.spool}: {error.strerror}") from None
        wrapper = [sys.executable, "-P", "-m", "jobwatchd.schedulers.local.wrapper", str(folder.path), *spec.args]
        reply = self.site.runner.run(Command(wrapper, env={"JOBWATCHD_JOB_ID": job_id}))
        if "ready" not in reply.stdout:
            raise SchedulerError(reply.complaint())
        return job_id

    def _new_folder(self) -> spool.JobFolder:
        """mkdir is what makes an id ours, also on a network file system. The counter only saves searching."""
        root = self.site.spool
        root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        root.mkdir(exist_ok=True)
        counter, last = root / "last-id", 0
        with suppress(FileNotFoundError, ValueError):
            last = int(counter.read_text())
        for number in count(last + 1):
            with suppress(FileExistsError):
                (root / str(number)).mkdir()
                break
        counter.write_text(str(number))
        return spool.JobFolder(root / str(number))
