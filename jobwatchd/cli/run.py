"""`run`."""

import threading

import click

from jobwatchd.cli.common import command, config_path
from jobwatchd.model.errors import Stopping


@command("run")
@click.option("--once", is_flag=True, help="Poll every cluster now, deliver what is due, and exit.")
def run(once: bool) -> int:
    """Poll the clusters and run the hooks, until stopped."""
    from jobwatchd.daemon.signals import stop_on_signals

    stop, status_if_stopped = threading.Event(), 1 if once else 0
    stop_on_signals(stop, status_if_stopped)

    from jobwatchd.config import load_config
    from jobwatchd.daemon.run import run_forever, run_once
    from jobwatchd.log import log_to_stderr

    config = load_config(config_path())
    log_to_stderr(config.log_level, as_json=config.log_format == "json")
    try:
        if once:
            return 0 if run_once(config, stop) else 1
        run_forever(config, stop)
    except Stopping:
        pass
    return status_if_stopped
