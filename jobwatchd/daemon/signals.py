"""Stopping on a signal, in time."""

import os
import signal
import threading

from jobwatchd.log import log

_STOP_WITHIN_S = 4


def stop_on_signals(stop: threading.Event, status: int) -> None:
    """If a thread is stuck, as on a dead NFS mount, the process exits anyway, with `status`."""
    reader, writer = os.pipe()

    def watch() -> None:
        os.read(reader, 1)
        stop.set()
        threading.Event().wait(_STOP_WITHIN_S)
        log.warning("exiting without waiting any longer")
        os._exit(status)

    # A handler must not touch the event itself: it could interrupt the main thread while that holds its lock.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os.write(writer, b"!"))
    threading.Thread(target=watch, name="signals", daemon=True).start()
