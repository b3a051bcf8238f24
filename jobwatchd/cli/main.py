"""The `jobwatchd` command: its subcommands, and what becomes of errors."""

import io
import os
import signal
import sys
from typing import NoReturn

import click

from jobwatchd.cli import control, hooks, importing, listing, logs, operate, run, service, show, submit, track, wait
from jobwatchd.cli.common import config_option, say
from jobwatchd.model.errors import JobwatchdError, UsageError


@click.group(
    params=[config_option()], context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="jobwatchd", message="jobwatchd %(version)s")
def cli() -> None:
    """Records how each batch job ended, and says so when no source can tell.

    A JOB is an id as the scheduler writes it, or CLUSTER:ID. A single - reads ids from standard input.
    """


_COMMANDS = (
    *(run.run, track.track, track.forget, listing.list_jobs, show.show, wait.wait, logs.logs, importing.import_files),
    *(submit.submit, submit.allocate, control.cancel, control.hold, control.release, hooks.hooks),
    *(operate.status, operate.doctor, operate.prune, service.service),
)
for _command in _COMMANDS:
    cli.add_command(_command)


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    meta: dict[str, int] = {}
    try:
        status = cli.main(prog_name="jobwatchd", standalone_mode=False, obj=meta) or 0
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = 2
    except click.ClickException as error:
        say(error.format_message())
        status = meta.get("error_status", 2)
    except JobwatchdError as error:
        say(error)
        status = meta.get("error_status", 2 if isinstance(error, UsageError) else 1)
    except click.Abort:
        status = 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    sys.exit(status)
