"""A local job's two sources: its processes, then the status that its wrapper leaves."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jobwatchd.model.observation import Answer, NotFound, Observation
from jobwatchd.model.states import Reason, State
from jobwatchd.model.tracked import Tracked
from jobwatchd.processes import ProcessId, host_name
from jobwatchd.schedulers.base import LiveQueue, Source
from jobwatchd.schedulers.local import spool
from jobwatchd.schedulers.text import Unreadable


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _read(path: Path) -> dict[str, Any] | None:
    """A file's name need not be UTF-8, but what is stored must be."""
    values = spool.read(path)
    return values and {
        key: os.fsencode(value).decode("utf-8", "replace") if isinstance(value, str) else value
        for key, value in values.items()
    }


class _FolderSource(Source):
    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        for job in jobs:
            folder = spool.JobFolder(self.site.spool / job.job_id)
            try:
                request = _read(folder.request)
                if request is None:
                    yield NotFound(job.job_id)
                elif request["host"] == host_name():
                    yield from self._answer(folder, self._observe(job.job_id, request))
            except (OSError, ValueError, KeyError, TypeError) as error:
                self.site.warn_unreadable(self.name, job.job_id, Unreadable(f"{folder.path}: {error}"))

    def _observe(self, job_id: str, request: dict[str, Any]) -> Observation:
        return Observation(
            job_id=job_id,
            full_id=job_id,
            source=self.name,
            state=State.UNKNOWN,
            name=request["name"],
            owner=request["owner"],
            submitted_at=_time(request["submitted_at"]),
            work_dir=request["work_dir"],
            stdout_path=request["stdout_path"],
            stderr_path=request["stderr_path"],
            walltime_limit_s=request["time_limit_s"],
            details=request,
        )

    @abstractmethod
    def _answer(self, folder: spool.JobFolder, job: Observation) -> Iterator[Answer]: ...


def _add_run(job: Observation, record: dict[str, Any]) -> None:
    job.started_at = _time(record.get("started_at"))
    job.runs = int(job.started_at is not None)
    job.hosts = host_name() if job.started_at else None


class Process(_FolderSource, LiveQueue):
    name = "process"

    def _answer(self, folder: spool.JobFolder, job: Observation) -> Iterator[Answer]:
        progress = _read(folder.progress) or {"processes": []}
        # The script counts too: it outlives a wrapper that was killed.
        alive = [ProcessId.parse(text).alive() for text in progress["processes"]]
        if folder.status.exists() or all(answer is False for answer in alive):
            yield NotFound(job.job_id)
        elif any(alive):
            _add_run(job, progress)
            job.state = State.RUNNING if job.started_at else State.HELD if folder.hold.exists() else State.QUEUED
            yield job


class Status(_FolderSource):
    name = "status"

    def _answer(self, folder: spool.JobFolder, job: Observation) -> Iterator[Answer]:
        status = _read(folder.status)
        if status is None:
            yield NotFound(job.job_id)
            return
        _add_run(job, status)
        job.ended_at = _time(status["ended_at"])
        job.details = {**(job.details or {}), **status}
        if "error" in status:
            job.state, job.reason, job.message = State.FAILED, Reason.LAUNCH_FAILURE, status["error"]
        elif "returncode" in status:
            code = status["returncode"]
            job.state = State.FAILED if code else State.SUCCEEDED
            job.signal, job.exit_code = (-code, 128 - code) if code < 0 else (None, code)
            job.raw_exit_status = str(code)
            job.walltime_s = round(status["ended_at"] - status["started_at"])
            job.cpu_time_s, job.max_rss_bytes = status["cpu_time_s"], status["max_rss_bytes"]
        if stopped_by := status.get("stopped_by"):
            job.state = State.TIMEOUT if stopped_by == "time limit" else State.CANCELLED
            job.reason = Reason.DEPENDENCY if stopped_by == "dependency" else None
        yield job
