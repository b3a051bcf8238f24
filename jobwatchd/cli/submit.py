"""`submit`."""

import click

from jobwatchd.cli.common import command, open_client
from jobwatchd.model.spec import JobSpec


@command("submit", context_settings={"allow_interspersed_args": False})
@click.option("--cluster", metavar="NAME", help="Where to submit, if there are several clusters.")
@click.option("--name", help="The job's name.")
@click.argument("script")
@click.argument("args", nargs=-1, metavar="[ARG]...")
def submit(cluster: str | None, name: str | None, script: str, args: tuple[str, ...]) -> None:
    """Submit a script, track it, and print its id."""
    client = open_client()
    job = client.submit(JobSpec(script, args, name=name), cluster=cluster)
    print(f"{job.cluster}:{job.job_id}" if len(client._session.clusters) > 1 else job.job_id)
