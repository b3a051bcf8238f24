"""A job's output files."""

import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

from jobwatchd.client.session import Session
from jobwatchd.log import log
from jobwatchd.model.errors import JobwatchdError, UsageError, WaitTimeoutError
from jobwatchd.model.job import Job
from jobwatchd.model.states import Reason
from jobwatchd.processes import now
from jobwatchd.store import queries

# A copy that has not arrived by then has failed.
_COPY_BACK_WITHIN = timedelta(minutes=10)


def require_local_files(session: Session, cluster: str, what: str) -> None:
    """A file of the same path on this machine would be another file."""
    if cluster in session.config.clusters and (host := session.config.clusters[cluster].ssh):
        raise UsageError(f"{what} cannot be used with ssh: the files of {cluster}'s jobs are on {host}")


def wait_for_output(session: Session, jobs: list[Job], deadline: float) -> None:
    """`deadline` is by the monotonic clock."""
    missing = dict(_expected(session, jobs))
    while missing := {path: job for path, job in missing.items() if not path.exists()}:
        if time.monotonic() >= deadline:
            raise WaitTimeoutError(jobs)
        for path, job in missing.items():
            if now() - max(job.ended_at or job.tracked_at, job.tracked_at) > _COPY_BACK_WITHIN:
                raise JobwatchdError(f"{job.job_id} has ended, but {path} has not appeared in 10 minutes")
        time.sleep(0.5)


def _expected(session: Session, jobs: Sequence[Job]) -> Iterator[tuple[Path, Job]]:
    for job in jobs:
        with session.database.read() as connection:
            parts = queries.tasks_of(connection, job.id) or [job]
        ran = [part for part in parts if part.started_at and part.reason is not Reason.LAUNCH_FAILURE]
        if any(part.stdout_path is None for part in ran):
            log.warning("no source gave the path of the output, so it is not waited for", job=job.job_id)
        yield from ((Path(path), part) for part in ran for path in (part.stdout_path, part.stderr_path) if path)


def copy_output(job: Job, to: BinaryIO, *, errors: bool, offset: int = 0) -> int:
    """Copies the job's file from `offset` on, and returns how far it got."""
    name = job.stderr_path if errors else job.stdout_path
    if name is None:
        raise JobwatchdError(f"no source has given the path of {job.job_id}'s output")
    try:
        # Opening a pipe would block.
        if not stat.S_ISREG(Path(name).stat().st_mode):
            raise JobwatchdError(f"{name} is not a regular file")
        file = Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise JobwatchdError(f"cannot read {name}: {error.strerror}; the job's state is {job.state}") from None
    with file:
        # A job that is run again starts its file anew.
        file.seek(offset if offset <= os.fstat(file.fileno()).st_size else 0)
        shutil.copyfileobj(file, to)
        to.flush()
        return file.tell()
