"""Telling systemd how the daemon is. The protocol is one datagram."""

import os
import socket
from contextlib import suppress

from jobwatchd.model.words import printable

_MAX_STATUS = 800  # characters; systemd drops a datagram of over 4 KiB


def notify(*assignments: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.settimeout(1)
            message = "\n".join(assignments).encode(errors="replace")
            channel.sendto(message, "\0" + address[1:] if address[0] == "@" else address)


def status(text: str) -> str:
    """On one line, or a scheduler's message could pass for another assignment."""
    return "STATUS=" + printable(" ".join(text.split()))[:_MAX_STATUS]


class Watchdog:
    """Is fed only when the slowest part of the daemon has moved on, so WatchdogSec is the longest stall."""

    def __init__(self) -> None:
        self._is_wanted = "WATCHDOG_USEC" in os.environ
        self._fed_for = 0.0

    def feed(self, slowest_active_at: float) -> None:
        if self._is_wanted and slowest_active_at > self._fed_for:
            notify("WATCHDOG=1")
        self._fed_for = slowest_active_at
