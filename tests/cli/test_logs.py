import subprocess


def test_follow_prints_as_the_job_writes_and_stops_at_its_end(app):
    body = "echo one; echo oops >&2; for _ in $(seq 1500); do [ -e go ] && break; sleep 0.2; done; echo two"
    app.run("submit", "--hold", "--stdout", "out", "--stderr", "err", app.script(body))
    assert "cannot read" in app.run("logs", "1", status=1).stderr
    follower = app.start("logs", "1", "--follow", stdout=subprocess.PIPE)
    app.run("release", "1")
    assert follower.stdout.readline() == "one\n"
    (app.folder / "go").touch()
    assert follower.wait(90) == 0
    assert follower.stdout.read() == "two\n"
    assert app.run("logs", "1", "--stderr").stdout == "oops\n"


def test_following_a_job_that_never_ran_ends_and_says_why(app):
    app.run("submit", "--hold", app.script("true"))
    app.run("cancel", "1")
    assert "cancelled" in app.run("logs", "1", "--follow", status=1).stderr
