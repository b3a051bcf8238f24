"""A PostgreSQL server of the tests' own, run by an unprivileged user and reached through a socket in its folder."""

import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

import pytest

PASSWORD = "hunter2-secret"


def connect(url, **options):
    import psycopg

    return psycopg.connect(url, **options)


def query(url, text, *values):
    """Takes placeholders and gives times as SQLite does."""
    with connect(url, autocommit=True) as connection:
        cursor = connection.execute(text.replace("?", "%s"), values or None)
        names = [column.name for column in cursor.description or ()]
        return [dict(zip(names, map(_plain, row), strict=True)) for row in cursor] if names else []


def _plain(value):
    return value.isoformat(" ", "microseconds") if isinstance(value, datetime) else value


class Postgresql:
    def __enter__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        if not found:
            pytest.skip("needs Debian's postgresql")
        self._programs, self._numbers, self._account = found[-1].parent, itertools.count(), {}
        self.folder = Path(tempfile.mkdtemp(prefix="jobwatchd-pg-"))
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        self._run("initdb", "-U", "admin", "-A", "md5", "--pwfile=password", "-E", "UTF8", "--no-locale", "--no-sync")
        with (self.folder / "data/postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = ''\nunix_socket_directories = '{self.folder}'\nfsync = off\n")
            # Neither may matter to jobwatchd.
            settings.write("timezone = 'Asia/Kolkata'\ndefault_transaction_isolation = 'repeatable read'\n")
        self.start()
        for role in ("writer", "reader"):
            query(self.url("postgres", "admin"), f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def url(self, database, role="writer"):
        return f"postgresql://{role}:{PASSWORD}@/{database}?host={self.folder}"

    def new_database(self, options=""):
        name = f"jobs{next(self._numbers)}"
        query(self.url("postgres", "admin"), f"CREATE DATABASE {name} OWNER writer {options}")
        return self.url(name)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", "server.log")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", self.folder / "data"]
        result = subprocess.run(command, cwd=self.folder, env={}, capture_output=True, text=True, **self._account)
        assert result.returncode == 0, result.stdout + result.stderr
