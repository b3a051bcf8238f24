"""A real systemd user instance, in namespaces of its own."""

import os
import secrets
import subprocess
from pathlib import Path

import pytest

from tests.support.app import eventually

_MANAGER = "/lib/systemd/systemd"
_BOOT = f"""mount -t tmpfs none /run; mount -t cgroup2 none /sys/fs/cgroup; mkdir -p /run/systemd/system /run/u
{_MANAGER} --user --unit=basic.target & wait"""


class UserSystemd:
    def __init__(self, home):
        mounts = subprocess.run(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], capture_output=True, text=True).stdout
        root = mounts.partition("\n")[0]
        if not (root and os.access(root, os.W_OK) and Path(_MANAGER).exists()):
            pytest.skip("needs root, systemd and a writable cgroup2 hierarchy")
        self.env = {"HOME": str(home), "XDG_RUNTIME_DIR": "/run/u", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        self._cgroup = Path(root, f"jobwatchd-test-{secrets.token_hex(4)}")

    def __enter__(self):
        self._cgroup.mkdir()
        enter = 'echo $$ >"$0/cgroup.procs"; exec unshare -mpnC --mount-proc --kill-child sh -ec "$1"'
        self._outer = subprocess.Popen(["sh", "-ec", enter, self._cgroup, _BOOT], env=self.env)
        self._init = eventually(lambda: subprocess.getoutput(f"pgrep -P {self._outer.pid}"))
        eventually(lambda: not self.run("systemctl", "--user", "is-active", "basic.target", check=False).returncode)
        return self

    def __exit__(self, *_):
        self._outer.kill()  # and with it everything in the namespace
        self._outer.wait()
        eventually(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            Path(folder).rmdir()

    def run(self, *argv, env=None, check=True):
        enter = ["nsenter", "-t", self._init, "-m", "-p", "-n", "-C", *argv]
        result = subprocess.run(enter, env=self.env | (env or {}), capture_output=True, text=True, timeout=240)
        assert not (check and result.returncode), result.stderr
        return result

    def systemctl(self, *arguments):
        return self.run("systemctl", "--user", *arguments).stdout.strip()

    def show(self, name):
        return self.systemctl("show", "--value", "-p", name, "jobwatchd")
