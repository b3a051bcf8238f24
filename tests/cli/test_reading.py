import csv
import io
import json

import pytest

from tests.support.commands import torque_job


@pytest.fixture
def jobs(app, torque):
    torque.show(
        torque_job(1, "C", 0),
        torque_job(2, "C", -11, name="=1+1", owner="bob"),
        torque_job(3, "C", 265),
        torque_job(4),
    )
    app.run("track", 1, 2, 3, 4)
    app.run("run", "--once")


@pytest.mark.usefixtures("jobs")
def test_list_filters_and_formats(app):
    def listed(*options):
        return [job["job_id"] for job in json.loads(app.run("list", "--json", *options).stdout)]

    assert listed("--state", "FAILED,timeout", "--state", "running") == ["2", "3", "4"]
    assert listed("--owner", "bob", "--cluster", "main") == ["2"]
    assert listed("--limit", "2") == ["3", "4"]
    rows = list(csv.DictReader(io.StringIO(app.run("list", "--csv").stdout)))
    assert (rows[1]["name"], rows[1]["raw_exit_status"], rows[1]["exit_code"]) == ("'=1+1", "-11", "")
    assert app.run("list").stdout.splitlines()[3].split()[:6] == ["main", "3", "job.sh", "alice", "failed", "137"]
    assert "there is no cluster" in app.run("list", "--cluster", "x", status=2).stderr


@pytest.mark.usefixtures("jobs")
def test_show_gives_the_outcome_the_timeline_and_the_source(app):
    text = app.run("show", "3.head01").stdout
    assert text.startswith("main:3 (job.sh) killed by SIGKILL (exit code 137)\n")
    assert "qstat (state C, status 265)" in text
    assert "2026-12-25 11:52:43  failed" in text
    shown = json.loads(app.run("show", "3", "--json").stdout)
    assert [(step["from_state"], step["to_state"]) for step in shown["transitions"]] == [("unknown", "failed")]
