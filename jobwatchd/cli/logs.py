"""`logs`."""

import os
import shutil
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from jobwatchd.cli.common import command, open_client
from jobwatchd.model.errors import JobwatchdError, UsageError, WaitTimeoutError
from jobwatchd.model.job import Job


@command("logs")
@click.argument("job_text", metavar="JOB")
@click.option("--stderr", "errors", is_flag=True, help="The error file instead.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the job has ended.")
def logs(job_text: str, errors: bool, follow: bool) -> None:
    """Print a job's output file. PBS usually delivers it only after the end.

    \b
    Example:
      jobwatchd logs 4300_7 --stderr
    """
    from jobwatchd.client import records

    client = open_client()
    job, printed = client.get(job_text), 0
    if not job.state.ended and not job.stdout_path:
        with suppress(WaitTimeoutError):
            client.wait(job, 0)
        job = client.get(job)
    if records.task_counts(client._session, [job]):
        raise UsageError(f"{job.job_id} is an array, whose tasks each have a file; name one of them")
    while follow and not job.state.ended:
        with suppress(JobwatchdError):
            printed = _print_from(job, errors, printed)
        with suppress(WaitTimeoutError):
            client.wait(job, 0)
            client.wait(job, output=True)
        job = client.get(job)
        time.sleep(0 if job.state.ended else 1)
    _print_from(job, errors, printed)


def _print_from(job: Job, errors: bool, offset: int) -> int:
    name = job.stderr_path if errors else job.stdout_path
    if name is None:
        raise JobwatchdError(f"no source has given the path of {job.job_id}'s output")
    try:
        # Opening a pipe would block.
        if not stat.S_ISREG(Path(name).stat().st_mode):
            raise JobwatchdError(f"{name} is not a regular file")
        file = Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        hint = "" if job.state.ended else f"; the job is {job.state}"
        raise JobwatchdError(f"cannot read {name}: {error.strerror}{hint}") from None
    with file:
        # A job that is run again starts its file anew.
        file.seek(offset if offset <= os.fstat(file.fileno()).st_size else 0)
        shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return file.tell()
