"""A real sshd on loopback, and an `ssh` that reads the test's configuration instead of the user's."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from jobwatchd.processes import user_name
from tests.support.app import eventually
from tests.support.commands import install
from tests.support.servers import free_port

SSHD = "/usr/sbin/sshd"


class Sshd:
    """The host is `far`. Its login is noisy, its account is called remy, and its zone is Kathmandu's."""

    def __init__(self, folder, shell="/bin/bash"):
        if not (Path(SSHD).exists() and Path(shell).exists()):
            pytest.skip(f"needs openssh-server and {shell}")
        self.folder, self.home, self.port = folder, folder / "home", free_port()
        self.home.mkdir(parents=True)
        self._sockets = tempfile.mkdtemp(dir="/tmp")  # a socket's path must be short
        self.env = {"PATH": f"{folder}/client:{os.environ['PATH']}", "XDG_RUNTIME_DIR": self._sockets}
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        shutil.copy(folder / "user.pub", folder / "authorized")
        (folder / "known").write_text(f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}")
        (folder / "banner").write_text("error: 4242 is the helpdesk's number\n")
        install(folder / "remote", "id", "echo remy")
        install(
            folder,
            "login",
            f"cd {self.home}; export HOME={self.home} TZ=Asia/Kathmandu SQUEUE_USERS=x PATH={folder}/remote:$PATH\n"
            f'printf "Welcome\\n777\\n<Data>"; printf "error: quota" >&2; {shell} -c "$SSH_ORIGINAL_COMMAND"\n'
            "status=$?; echo 888; echo error: bye >&2; exit $status",
        )
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/authorized\n"
            f"StrictModes no\nUsePAM yes\nPidFile none\nBanner {folder}/banner\nForceCommand {folder}/login\n"
            f"AllowUsers {user_name()}\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        )
        self.client_config = folder / "ssh_config"
        self.client_config.write_text(
            f"Host *\nHostName 127.0.0.1\nPort {self.port}\nIdentityFile {folder}/user\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {folder}/known\nRequestTTY force\nRemoteCommand tmux\n"
        )
        install(folder / "client", "ssh", f'exec {shutil.which("ssh")} -F {self.client_config} "$@"')
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self._server = subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", folder / "log"])
        eventually(self._listens)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")

    def own_socket(self):
        return Path(self._sockets, "own")

    def disconnect(self):
        for path in Path(self._sockets).rglob("*"):
            if path.is_socket():
                subprocess.run([self.folder / "client/ssh", "-S", path, "-O", "exit", "far"], capture_output=True)
                eventually(lambda path=path: not path.exists())

    def stop(self):
        self.disconnect()
        self._server.terminate()
        self._server.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._sockets)
