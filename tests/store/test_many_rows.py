"""The short cuts for thousands of rows store and read what the usual way does."""

from datetime import UTC, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import DateTime
from sqlalchemy.dialects import sqlite

from jobwatchd.polling import poll
from jobwatchd.store.types import UtcTime

MANY = [str(number) for number in range(100, 220)]


@given(st.datetimes(timezones=st.just(UTC)), st.integers(-12, 14))
def test_a_time_is_stored_as_the_text_that_sqlalchemy_writes(moment, hours):
    dialect = sqlite.dialect()
    ours, theirs = (kind.dialect_impl(dialect).bind_processor(dialect) for kind in (UtcTime(), DateTime()))
    local = moment.astimezone(timezone(timedelta(hours=hours))) if 1 < moment.year < 9999 else moment
    assert ours(local) == theirs(moment)


@pytest.mark.both_databases
def test_jobs_that_change_together_are_stored_as_those_that_change_one_by_one(app, cluster):
    """Each of the first few has a poll of its own, and a twin among the many."""
    few = [str(number) for number in range(10, 16)]
    cluster.configure(discover=["alice"])
    changes = [("COMPLETED", 0), ("FAILED", 3), ("RUNNING", 0)]
    rows = {it: cluster.job(it, "PENDING" if int(it) % 2 else "RUNNING") for it in few + MANY}
    cluster.poll(squeue=[*rows.values()])
    ended = {it: cluster.job(it, *changes[int(it) % 3]) for it in rows}
    for group in [*([it] for it in few), MANY]:
        rows |= {it: ended[it] for it in group}
        cluster.poll(squeue=[*rows.values()], sacct=[*rows.values()], min_job_age=3600)

    def story(job_id):
        columns = "state, reason, exit_code, name, source, submitted_at, started_at, ended_at, hosts, cpus"
        steps = "from_state, to_state, reason, exit_code, occurred_at, source, raw_state"
        own = f"FROM jobs WHERE job_id = '{job_id}'"
        return (
            app.sql(f"SELECT {columns} {own}"),
            app.sql(f"SELECT {steps} FROM transitions WHERE job = (SELECT id {own}) ORDER BY id"),
        )

    alone = {int(it) % 6: story(it) for it in few}
    assert all(story(it) == alone[int(it) % 6] for it in MANY)
    for remainder, before, after, code in ((0, "running", "succeeded", 0), (1, "queued", "failed", 3)):
        (row,), (_, end) = alone[remainder]
        assert (end["from_state"], end["to_state"], end["exit_code"]) == (before, after, code)
        assert end["occurred_at"] == row["ended_at"] is not None


def test_a_name_an_owner_and_paths_are_written_only_where_one_is_new(app, cluster):
    cluster.track("7", "8", "9", "10", "11")
    cluster.poll(squeue=[cluster.job(it, "PENDING") for it in ("7", "8", "9", "10", "11")])
    app.sql("UPDATE jobs SET owner = NULL WHERE job_id = '11'")
    app.sql("CREATE TABLE written (job_id)")
    app.sql(
        "CREATE TRIGGER noting AFTER UPDATE OF name, owner, stdout_path, stderr_path ON jobs"
        " BEGIN INSERT INTO written VALUES (new.job_id); END"
    )
    new = {"7": {}, "8": {"Name": "renamed"}, "9": {"StdOut": "/new.out"}, "10": {"StdErr": "/new.err"}, "11": {}}
    cluster.poll(squeue=[cluster.job(it, "RUNNING") | fields for it, fields in new.items()])
    assert {row["job_id"] for row in app.sql("SELECT * FROM written")} == {"8", "9", "10", "11"}
    stored = app.job("8")["name"], app.job("9")["stdout_path"], app.job("10")["stderr_path"]
    assert stored == ("renamed", "/new.out", "/new.err")
    assert app.job("11")["owner"] == "alice"


def test_every_job_that_has_left_ends_once_however_they_are_batched(cluster, monkeypatch):
    monkeypatch.setattr(poll, "_BATCH", 7)
    cluster.configure(discover=["alice"], grace="1h")
    running = [cluster.job(it, "RUNNING") for it in MANY]
    cluster.poll(squeue=running)
    cluster.poll(squeue=running[::2])  # the others are now in doubt
    cluster.poll(squeue=[], sacct=[cluster.job(it, "FAILED", 3) for it in MANY])
    assert [cluster.rows(it) for it in MANY] == [[("failed", 3)]] * len(MANY)
    assert sorted(cluster.ends()) == [(it, "failed") for it in MANY]
