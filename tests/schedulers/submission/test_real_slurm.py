import json
import re

import pytest


@pytest.fixture
def submit(app, slurm):
    app.env |= slurm.env
    app.configure(main={"scheduler": "slurm"})
    return lambda *arguments: app.run("submit", *arguments).stdout.strip()


def test_a_held_job_is_released_and_runs_and_its_dependents_follow(app, slurm, submit):
    name = "a b;$(touch x)"
    resources = ["--time", "5m", "--nodes", "1", "--tasks", "2", "--cpus", "3", "--memory", "100M", "--queue", "batch"]
    first = submit("--hold", "--name", name, *resources, "--no-rerunnable", app.script('echo "$1"; exit 7'), "it's $1")
    follows, never = (submit(kind, first, app.script("true")) for kind in ("--after-not-ok", "--after-ok"))
    unwanted = submit("--begin", "1h", app.script("true"))

    shown = dict(re.findall(r"(\S+?)=(\S*)", slurm.run("scontrol", "show", "job", first)))
    expected = {"TimeLimit": "00:05:00", "NumTasks": "2", "CPUs/Task": "3", "MinMemoryNode": "100M"}
    expected |= {"Partition": "batch", "Requeue": "0", "Reason": "JobHeldUser"}
    assert {key: shown[key] for key in expected} == expected

    app.run("cancel", unwanted)
    app.run("release", first)
    jobs = json.loads(app.run("wait", first, follows, never, unwanted, "--output", "--json", status=7).stdout)
    assert [(job["state"], job["reason"]) for job in jobs] == [
        ("failed", None),
        ("succeeded", None),
        ("cancelled", "dependency"),
        ("cancelled", None),
    ]
    assert jobs[0]["name"] == name
    assert not (app.folder / "x").exists()
    assert app.run("logs", first).stdout == "it's $1\n"
    assert "already ended" in app.run("cancel", first).stderr


def test_each_task_gets_its_index_and_its_own_file_and_can_be_cancelled_alone(app, submit):
    array = submit("--hold", "--array", "1-5:2%2", "--stdout", "%j.%a", app.script("echo $JOBWATCHD_TASK_INDEX"))
    app.run("cancel", f"{array}_3")
    app.run("release", array)
    app.run("wait", array, "--output", status=1)
    assert [app.job(f"{array}_{index}")["state"] for index in (1, 3, 5)] == ["succeeded", "cancelled", "succeeded"]
    assert {path.suffix: path.read_text() for path in app.folder.glob(f"{array}.*")} == {".1": "1\n", ".5": "5\n"}
    assert app.run("logs", f"{array}_5").stdout == "5\n"
    assert "is an array" in app.run("logs", array, status=2).stderr


@pytest.mark.usefixtures("submit")
def test_an_allocation_is_tracked_until_it_is_cancelled(app, slurm):
    job_id = app.run("allocate", "--time", "5m").stdout.strip()
    assert slurm.run("srun", "--jobid", job_id, "echo", "inside") == "inside"
    app.run("cancel", job_id)
    app.run("wait", job_id, status=None)
    assert app.job(job_id)["state"] == "cancelled"


@pytest.mark.usefixtures("submit")
def test_an_allocation_that_is_not_granted_in_time_is_withdrawn(app, slurm):
    result = app.run("allocate", "--name", "late", "--begin", "1h", "--timeout", "10s", status=1)
    assert result.stdout == ""
    assert slurm.run("squeue", "-h", "-t", "pending", "-n", "late") == ""
