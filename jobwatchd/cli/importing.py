"""`import`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

import click

from jobwatchd.cli.common import command, json_option, open_session, print_json, say


@command("import")
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--cluster", metavar="NAME", help="The cluster that the files are from.")
@click.option(
    "--scheduler",
    type=click.Choice(["torque", "pbspro"], case_sensitive=False),
    help="Its kind, if it is not configured.",
)
@json_option
def import_files(files: tuple[Path, ...], cluster: str | None, scheduler: str | None, as_json: bool) -> None:
    """Load ended jobs from PBS accounting logs (plain or gzipped) and saved `qstat -f` output. No hook runs.

    \b
    Example:
      jobwatchd import /var/spool/pbs/server_priv/accounting/2026*
    """
    from rich.console import Console
    from rich.progress import Progress

    from jobwatchd.client import history

    session = open_session()
    total = sum(path.stat().st_size for path in files)
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Importing", total=total)

        def watch(file: BinaryIO) -> BinaryIO:
            return progress.wrap_file(file, task_id=task)

        summary = history.import_files(session, files, cluster, scheduler, watch)
    if as_json:
        print_json(asdict(summary))
        return
    for place in summary.unreadable_at:
        say(f"skipped {place}")
    print(
        f"{summary.imported:,} imported, {summary.already_known:,} already known, "
        f"{summary.not_ended:,} not ended, {summary.unreadable:,} unreadable"
    )
