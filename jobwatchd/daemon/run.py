"""The daemon's life, from start to stop."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from jobwatchd.config import Config
from jobwatchd.daemon import systemd
from jobwatchd.daemon.loop import Loop, Ticker, poll_guarded
from jobwatchd.hooks.worker import Worker
from jobwatchd.log import log
from jobwatchd.schedulers.detect import detect
from jobwatchd.store.database import Database
from jobwatchd.store.leases import Leases
from jobwatchd.tracking.poller import Poller

_MAX_POLLS_AT_ONCE = 16


def _open(config: Config, stop: threading.Event) -> tuple[Database, list[Poller], Worker]:
    clusters = config.clusters or detect(stop)
    database = Database(config, stop)
    worker = Worker(database, config, stop)
    database.prepare()
    return database, [Poller(name, cluster, config, database, stop) for name, cluster in clusters.items()], worker


def run_once(config: Config, stop: threading.Event) -> bool:
    """Returns whether every cluster could be asked."""
    database, pollers, worker = _open(config, stop)
    with Leases(database, config.lease) as leases, ThreadPoolExecutor(_MAX_POLLS_AT_ONCE) as pool:
        results = list(pool.map(partial(poll_guarded, leases=leases), pollers))
    for poller, result in zip(pollers, results, strict=True):
        if result.held_by:
            log.warning("skipped: another process is polling it", cluster=poller.name, polled_by=result.held_by.label)
    worker.drain()
    return not any(result.error for result in results)


def run_forever(config: Config, stop: threading.Event) -> None:
    database, pollers, worker = _open(config, stop)
    delivering = threading.Thread(target=worker.run, name="outbox", daemon=True)
    with Leases(database, config.lease) as leases:
        loop = Loop([Ticker(poller, leases, worker.wake) for poller in pollers])
        delivering.start()
        loop.start()
        log.info("started", clusters=[poller.name for poller in pollers], hooks=list(config.hooks))
        systemd.notify("READY=1")
        while not stop.wait(1):
            loop.rearm_overdue()
        systemd.notify("STOPPING=1")
        worker.wake()
        loop.shut_down()
        delivering.join()
    log.info("stopped")
