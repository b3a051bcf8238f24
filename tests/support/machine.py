"""Other accounts, hosts and file systems on this one machine. All of them need root."""

import subprocess
import sys
import sysconfig
from contextlib import contextmanager

import pytest

from tests.support.app import ROOT


def require_namespaces():
    if subprocess.run(["unshare", "--mount", "--uts", "true"], capture_output=True).returncode:
        pytest.skip("needs root with the right to mount")


@contextmanager
def mounted(folder, kind, *options):
    require_namespaces()
    folder.mkdir()
    subprocess.run(["mount", "-t", kind, *options, "none", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def on_host(name):
    """Goes in front of a command."""
    require_namespaces()
    return ["unshare", "--uts", "sh", "-ec", 'hostname "$0"; exec "$@"', name]


def python_as(uid, groups, folder):
    """The checkout may lie where only root can go, so it is mounted in `folder`, for this command alone."""
    require_namespaces()
    code, packages = folder / "code", folder / "packages"
    for path in (code, packages):
        path.mkdir(exist_ok=True)
    script = 'mount --bind "$1" "$2"; mount --bind "$3" "$4"; shift 4; exec "$@"'
    return [
        *("unshare", "--mount", "sh", "-ec", script, "sh", ROOT, code, sysconfig.get_path("purelib"), packages),
        *("setpriv", f"--reuid={uid}", f"--regid={uid}", f"--groups={','.join(map(str, [uid, *groups]))}"),
        *("env", f"PYTHONPATH={code}:{packages}", f"HOME={folder}", sys._base_executable),
    ]
