"""`logs`."""

import sys
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from jobwatchd.cli.common import command, open_client
from jobwatchd.model.errors import JobwatchdError, UsageError, WaitTimeoutError
from jobwatchd.model.job import Job

if TYPE_CHECKING:
    from jobwatchd.client.api import Client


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
    from jobwatchd.client.output import copy_output, require_local_files

    client = open_client()
    job, printed = client.get(job_text), 0
    require_local_files(client._session, job.cluster, "logs")
    if not job.state.ended and not job.stdout_path:
        with suppress(WaitTimeoutError):
            client.wait(job, 0)  # one poll, for the path
        job = client.get(job)
    if records.task_counts(client._session, [job]):
        raise UsageError(f"{job.job_id} is an array, whose tasks each have a file; name one of them")
    if follow:
        end = _end_of(client, job)
        while not wait([end], 0.5).done:
            with suppress(JobwatchdError):  # the file may be yet to come
                printed = copy_output(client.get(job), sys.stdout.buffer, errors=errors, offset=printed)
        job = end.result()
    copy_output(job, sys.stdout.buffer, errors=errors, offset=printed)


def _end_of(client: "Client", job: Job) -> Future[Job]:
    """Waits in the background. An executor's thread would keep the process from exiting on Ctrl-C."""
    end: Future[Job] = Future()

    def wait_for_end() -> None:
        try:
            end.set_result(client.wait(job, output=True))
        except Exception as error:
            end.set_exception(error)

    threading.Thread(target=wait_for_end, daemon=True).start()
    return end
