"""The indexes on names and logs' paths make some questions quick, and change no answer."""

from datetime import timedelta
from fnmatch import fnmatchcase
from itertools import product

import pytest
from sqlalchemy import event

from jobwatchd.model.selection import Selection, SortKey
from jobwatchd.store import diagnoses, filters, finding, sorting
from tests.store.rows import HOUR, NOON, add

NAMES = [None, "fold", "Fold", "fold-2", "unfold", "7", "70", "fo%d", "f[o]ld", "föld"]


@pytest.fixture(params=[0, 3, 5000], ids=lambda few: f"up to {few} rows by the index")
def any_number_is_few(request, monkeypatch):
    monkeypatch.setattr(filters, "_FEW", request.param)


def plans(connection, read):
    statements = []
    event.listen(connection, "before_cursor_execute", lambda *call: statements.append(call[2:4]))
    read()
    explained = [connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {text}", values) for text, values in [*statements]]
    return {row.detail.partition(" USING ")[2].partition(" (")[0] for rows in explained for row in rows} - {""}


@pytest.mark.usefixtures("any_number_is_few")
@pytest.mark.parametrize("patterns", [["fold"], ["fo*"], ["7*"], ["f?ld", "70"], ["*fold"], ["f[aö]ld"], ["none"]])
@pytest.mark.parametrize("tasks", [False, True])
def test_a_name_finds_the_same_jobs(connection, patterns, tasks):
    stored = add(connection, [{"name": name} for name in NAMES] + [{"name": name, "parent": 2} for name in NAMES])
    named = {job.id for job in stored if job.name and any(fnmatchcase(job.name, it) for it in patterns)}
    wanted = [job.id for job in stored if {job.id, job.parent} & named and (tasks or not job.parent)]
    selection = Selection(names=patterns, tasks=tasks)
    assert finding.latest_ended(connection, selection, None) == wanted[::-1]
    assert sorting.in_order(connection, selection, [SortKey("id", False)], None) == wanted


@pytest.mark.usefixtures("any_number_is_few")
@pytest.mark.parametrize(("out", "error"), [*product(["/a", "/b", "/c", None], repeat=2)])
def test_a_log_is_shared_whichever_stream_either_job_wrote_to_it(connection, out, error):
    def ran(start, end, out, error):
        times = {"started_at": NOON + start * HOUR, "ended_at": end and NOON + end * HOUR}
        return times | {"state": "failed" if end else "running", "stdout_path": out, "stderr_path": error}

    before = [ran(-2, -1, "/a", "/b")] * 4
    first, later, *_ = add(
        connection, [ran(0, 1, "/a", "/b"), ran(2, 3, out, error), ran(4, None, None, "/c"), *before]
    )
    written = {out, error} - {None}
    assert diagnoses.shared_logs(connection, [first], timedelta(0)) == {(first.id, it) for it in written - {"/c"}}
    assert diagnoses.shared_logs(connection, [later], timedelta(0)) == {(later.id, it) for it in written & {"/c"}}


def test_a_rare_name_is_found_without_reading_other_jobs(connection):
    used = plans(connection, lambda: finding.latest_ended(connection, Selection(names=["fold", "sw*"]), 5))
    assert used == {"INDEX jobs_by_name", "INTEGER PRIMARY KEY"}


def test_a_logs_other_writers_are_found_without_reading_other_jobs(connection):
    ended = add(connection, [{"started_at": NOON, "stdout_path": "/a", "stderr_path": "/b"}])
    used = plans(connection, lambda: diagnoses.shared_logs(connection, ended, HOUR))
    assert {it.removeprefix("COVERING ") for it in used} == {
        *("INDEX jobs_by_stdout", "INDEX jobs_by_stderr", "INTEGER PRIMARY KEY")
    }
