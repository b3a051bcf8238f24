"""A command on a real pseudo-terminal, and the screen that its output makes."""

import os
import pty
import select
import termios
from contextlib import suppress

import pyte

from tests.support.app import eventually


class Terminal:
    def __init__(self, app, *arguments, **env):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        env = {key: value for key, value in app.env.items() if key not in ("COLUMNS", "LINES", "NO_COLOR")} | env
        env |= {"TERM": "xterm-256color", "PYTHONIOENCODING": "utf-8"}
        self.process = app.start(*arguments, env=env, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self.screen = pyte.Screen(80, 24)
        self._stream = pyte.ByteStream(self.screen)

    def text(self):
        with suppress(OSError):
            while select.select([self._ours], [], [], 0)[0]:
                self._stream.feed(os.read(self._ours, 65536))
        return "\n".join(line.rstrip() for line in self.screen.display)

    def await_text(self, wanted):
        return eventually(lambda: wanted in (text := self.text()) and text)

    def colours(self):
        return {cell.fg for line in self.screen.buffer.values() for cell in line.values()} - {"default"}

    def finish(self, keys=b""):
        os.write(self._ours, keys)
        eventually(lambda: self.text() is not None and self.process.poll() is not None)
        os.close(self._ours)
        return self.process.returncode
