"""Clusters of any size, made of recorded jobs."""

import json
import shlex
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tests.support.commands import install

ROOT = Path(__file__).parents[1]
JOBWATCHD = str(Path(sys.executable).with_name("jobwatchd"))

_SQUEUE = {
    "JobArrayID": "@ID@",
    "JobID": "@ID@",
    "State": "RUNNING",
    "Reason": "None",
    "UserName": "alice",
    "SubmitTime": "1798199490",
    "RestartCnt": "0",
    "exit_code": "0",
    "StartTime": "1798199501",
    "EndTime": "1798203101",
    "NodeList": "node1",
    "Partition": "batch",
    "Account": "lab",
    "QOS": "normal",
    "NumCPUs": "1",
    "TimeLimit": "1:00:00",
    "TimeUsed": "0:07",
    "MinMemory": "100M",
    "Name": "exit3",
    "tres-alloc": "cpu=1,mem=100M,node=1,billing=1",
    "WorkDir": "/home/alice",
    "BatchFlag": "1",
    "StdOut": "/home/alice/slurm-@ID@.out",
    "StdErr": "/home/alice/slurm-@ID@.out",
}


def records(scheduler: str) -> dict[str, Any]:
    if scheduler == "slurm":
        return {"running": _SQUEUE}
    if scheduler == "htcondor":
        return {"running": _running_on_htcondor()}
    cases = json.loads((ROOT / f"tests/acceptance/cases/{scheduler}.json").read_text())
    _, running, ended = next(case["steps"] for case in cases if case["name"] == f"{scheduler}-exit-0")
    form, server = ("xml", "head01") if scheduler == "torque" else ("wide", "pbs01")
    texts = {"running": running["jobs"]["0"][form], "ended": ended["jobs"]["0"][form]}
    texts["tracejob"] = ended["tracejob"]["0"]["stdout"]
    return {name: text.replace(f"0.{server}", f"@ID@.{server}") for name, text in texts.items()}


def _running_on_htcondor() -> dict[str, Any]:
    """The recording did not ask for the paths."""
    calls = map(json.loads, (ROOT / "tests/recordings/htcondor/rm_running.jsonl").read_text().splitlines())
    (ad,) = json.loads(next(it["stdout"] for it in calls if it["argv"][0] == "condor_q" and "-json" in it["argv"]))
    return ad | {"ClusterId": "@ID@", "Cmd": "/home/alice/job.sh", "Iwd": "/home/alice", "Out": "out", "Err": "err"}


class Cost(NamedTuple):
    cpu_s: float  # of jobwatchd's own process, without the stand-ins
    peak_mb: float
    commands: int


class Site:
    def __init__(self, folder: Path, scheduler: str, count: int, *, array: bool = False, varied: bool = False) -> None:
        self.folder, self.count, self.config = folder, count, folder / "config.toml"
        self._description = {"scheduler": scheduler, "count": count, "records": records(scheduler), "varied": varied}
        self._description["id_form"] = "5[{}]" if array else "1{:06}"
        folder.mkdir()
        for name in ("qstat", "qselect", "tracejob", "squeue", "sacct", "condor_q", "condor_history"):
            # -E, as PYTHONUNBUFFERED would make it write each record alone, which no real command does.
            call = shlex.join([sys.executable, "-E", "-S", str(ROOT / "benchmarks/standin.py"), str(folder), name])
            install(folder, name, f'exec {call} "$@"')
        cluster = f'scheduler = "{scheduler}"\npath = ["."]\ndiscover = "all"\ncommand_timeout = "10m"\n'
        self.config.write_text(f'database = "jobs.db"\n[clusters.main]\n{cluster}')
        self.enter("running")

    def enter(self, phase: str) -> None:
        (self.folder / "site.json").write_text(json.dumps(self._description | {"phase": phase}))

    def start_polls(self, count: int) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "benchmarks.polls", str(self.config), str(count)]
        return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE)

    def polls(self, count: int = 1) -> list[Cost]:
        """In one new process."""
        return costs_of(self.start_polls(count))

    def sql(self, script: str) -> Any:
        """Returns the first value of the last statement."""
        *before, last = script.split(";;")
        with closing(sqlite3.connect(self.folder / "jobs.db", timeout=60)) as connection, connection:
            for statement in before:
                connection.execute(statement)
            return (connection.execute(last).fetchone() or [None])[0]

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Puts the database back afterwards."""
        copy = Path(shutil.copy(self.folder / "jobs.db", self.folder / "copy.db"))
        yield
        for file in self.folder.glob("jobs.db*"):
            file.unlink()
        copy.replace(self.folder / "jobs.db")

    def require(self, state: str) -> None:
        found = self.sql(f"SELECT count(*) FROM jobs WHERE state = '{state}' AND job_id NOT LIKE '%[]'")
        if found < self.count:
            raise SystemExit(f"only {found:,} of {self.count:,} jobs are {state}")


def costs_of(process: subprocess.Popen[bytes]) -> list[Cost]:
    output = process.communicate()[0]
    if process.returncode:
        raise SystemExit("a poll failed")
    return [Cost(*json.loads(line)) for line in output.splitlines()]
