"""Telling systemd how the daemon is. The protocol is one datagram."""

import os
import socket
from contextlib import suppress


def notify(*assignments: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.settimeout(1)
            channel.sendto("\n".join(assignments).encode(), "\0" + address[1:] if address[0] == "@" else address)
