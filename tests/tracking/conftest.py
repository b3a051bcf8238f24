import json
import shlex
import sys
import threading
import time

import pytest

from jobwatchd.client.api import Client
from jobwatchd.config import load_config
from jobwatchd.daemon.run import run_once
from tests.support import scripted_slurm

DAY = 86400


class Scripted:
    """A cluster whose records a test dictates. Each poll starts afresh from the database, like a restart."""

    def __init__(self, app):
        self.app = app
        self.now = int(time.time())
        self._rows = app.folder / "rows.json"
        (app.folder / "bin").mkdir()
        for name in ("squeue", "sacct"):
            call = shlex.join([sys.executable, "-S", scripted_slurm.__file__, str(self._rows), name])
            app.script(f'exec {call} "$@"', f"bin/{name}")
        self.configure()
        self.show()

    def configure(self, **settings):
        self.app.configure(main={"scheduler": "slurm", "path": [self.app.folder / "bin"], **settings})

    def job(self, job_id, state, code=0, *, days_ago=0, owner="alice", restarts=0, ended_in=100):
        """A row for either command. Unless it is old, its end comes after the test's first poll."""
        began = self.now - days_ago * DAY
        submitted, ran, is_open = began + 200 * restarts, state != "PENDING", state in ("PENDING", "RUNNING")
        end = "" if is_open else submitted + ended_in
        row = {"JobArrayID": job_id, "JobID": job_id, "State": state, "RestartCnt": restarts}
        row |= {"UserName": owner, "User": owner, "exit_code": f"{code}:0", "ExitCode": f"{code}:0"}
        row |= {"SubmitTime": submitted, "Submit": submitted, "EndTime": end, "End": end}
        return row | ({"NodeList": "node1", "StartTime": submitted, "Start": submitted} if ran else {})

    def show(self, squeue=(), sacct=()):
        """Text in place of rows is an error message."""
        self._rows.write_text(json.dumps({"squeue": squeue, "sacct": sacct}))

    def poll(self, times=1, **rows):
        if rows:
            self.show(**rows)
        for _ in range(times):
            run_once(load_config(self.app.config_path), threading.Event())

    def track(self, *job_ids):
        Client(self.app.config_path).track(list(job_ids))

    def rows(self, job_id):
        found = self.app.sql("SELECT state, exit_code FROM jobs WHERE job_id = ? ORDER BY id", job_id)
        return [tuple(row.values()) for row in found]

    def ends(self):
        return [(event["job"]["job_id"], event["job"]["state"]) for event in self.app.events()]


@pytest.fixture
def cluster(app):
    return Scripted(app)
