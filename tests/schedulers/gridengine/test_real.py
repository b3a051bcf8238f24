from tests.support.app import eventually
from tests.support.gridengine import start_grid_engine


def test_jobs_are_discovered_and_followed_to_their_ends(app, request):
    cluster = start_grid_engine(request, flush_s=2)
    app.env["TZ"] = "Asia/Tokyo"
    app.configure(main=cluster.settings | {"discover": "mine", "grace": "10s"})
    assert "accounting=true" in app.run("doctor", status=None).stdout
    unseen, unseen_array = (
        cluster.qsub("exit 4"),
        cluster.qsub("exit $((SGE_TASK_ID - 1))", "-t", "1-2").partition(".")[0],
    )
    eventually(lambda: cluster.run("qacct", "-j", check=False).count("jobnumber") == 3)

    app.run("run", "--once")
    app.start()
    slow = cluster.qsub("sleep 60", "-l", "h_rt=2")
    again = cluster.qsub("sleep 3; [ -e once ] || { touch once; exit 99; }")
    stuck = cluster.qsub("true", "-o", cluster.folder / "missing/out")
    array = cluster.qsub("exit $((SGE_TASK_ID / 3))", "-t", "1-3:2", "-tc", "1").partition(".")[0]
    assert "missing/out" in app.await_state(stuck, "held")["message"]
    (cluster.folder / "missing").mkdir()
    cluster.run("qmod", "-cj", stuck, check=False)

    expected = {
        unseen: ("failed", 4),
        f"{unseen_array}.1": ("succeeded", 0),
        f"{unseen_array}.2": ("failed", 1),
        slow: ("timeout", 137),
        again: ("succeeded", 0),
        stuck: ("succeeded", 0),
        f"{array}.1": ("succeeded", 0),
        f"{array}.3": ("failed", 1),
    }
    ends = {job_id: app.await_end(job_id) for job_id in (*expected, array, unseen_array)}
    assert {job_id: app.outcome(job_id) for job_id in expected} == expected
    assert (ends[array]["state"], ends[unseen_array]["state"], ends[again]["runs"]) == ("failed", "failed", 2)
    assert (
        len(app.sql("SELECT 1 FROM jobs"))
        == len(
            app.sql(
                "SELECT 1 FROM transitions WHERE to_state IN ('succeeded', 'failed', 'timeout', 'finished', 'lost')"
            )
        )
        == len(ends)
    )
    assert app.sql("SELECT job_id FROM jobs WHERE abs(julianday(ended_at) - julianday('now')) > 0.1") == []


def test_options_reach_the_job_or_are_refused_by_name(app, request):
    cluster = start_grid_engine(request)
    app.configure(main=cluster.settings)
    script = app.folder / "1 job.sh"
    script.write_text('#!/usr/bin/env bash\n#$ -A own\necho "$JOBWATCHD_TASK_INDEX $1 $X ${BASH_VERSION:+bash}"\n')
    options = ["--array", "2-4:2%1", "--time", "5m", "--memory", "1G", "--env", "X=a,b", "--stdout", "my out.%a"]
    array = app.run("submit", "--hold", *options, script, "x\n#$ -q nowhere").stdout.strip()
    after = app.run("submit", "--after-any", array, app.script("cat my*4")).stdout.strip()
    app.run("cancel", f"{array}_2")
    app.run("release", array)
    app.run("wait", after)
    assert app.run("logs", after).stdout == "4 x\n#$ -q nowhere a,b bash\n"
    app.run("wait", array, status=1)
    task = app.job(f"{array}.4")
    assert (task["account"], task["walltime_limit_s"], task["mem_requested_bytes"]) == ("own", 300, 2**30)
    assert [app.job(job_id)["state"] for job_id in (f"{array}.2", array)] == ["cancelled", "cancelled"]

    for terse, options in ((["-terse"], ["-t", "1-2"]), ([], [])):
        said = cluster.run("qsub", *terse, "-cwd", *options, input="exit 5\n")
        app.run("track", "-", input=said)
        app.run("wait", "-", input=said, status=5)

    for option in (("--cpus", "2"), ("--array", "1,2,5"), ("--name", "a b")):
        assert option[0] in app.run("submit", *option, script, status=2).stderr
    assert "nowhere" in app.run("submit", "--queue", "nowhere", script, status=1).stderr
