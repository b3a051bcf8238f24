"""A real one-node Slurm."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.app import eventually

SCRIPT = Path(__file__).parents[1] / "clusters" / "slurm-cluster"


class SlurmCluster:
    def __init__(self, *, accounting=True, min_job_age=10, conf=""):
        self._options = [] if accounting else ["--no-accounting"]
        self._settings = {
            "SLURM_CLUSTER_MIN_JOB_AGE": str(min_job_age),
            "SLURM_CLUSTER_EXTRA_CONF": f"MessageTimeout=5\nJobAcctGatherType=jobacct_gather/linux\n{conf}",
        }

    def __enter__(self):
        if os.geteuid() != 0 or not Path("/usr/sbin/slurmctld").exists():
            pytest.skip("needs root and a real Slurm: tests/clusters/slurm-cluster install")
        # Sockets live in it, so its path must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self.control("start", *self._options)
        return self

    def __exit__(self, *_):
        self.control("stop")
        shutil.rmtree(self.folder)

    def control(self, action, *arguments):
        """Such as `control("stop-daemon", "slurmctld")`."""
        command = [SCRIPT, action, self.folder, *arguments]
        subprocess.run(command, env=os.environ | self._settings, check=True, stdout=subprocess.DEVNULL)

    def run(self, *argv, check=True):
        options = {"env": os.environ | self.env, "cwd": self.folder, "capture_output": True, "text": True}
        return subprocess.run(argv, check=check, **options).stdout.strip()

    def sbatch(self, body, *options):
        return self.run("sbatch", "--parsable", *options, "--wrap", body)

    def states(self, job_id):
        return self.run("squeue", "-h", "-r", "-t", "all", "-o", "%T", "-j", job_id, check=False).split()

    def await_purge(self, *job_ids):
        eventually(lambda: not any(map(self.states, job_ids)), timeout=240)
