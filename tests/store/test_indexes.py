"""SQLite passes over a partial index without a word if a query spells its condition differently."""

from datetime import timedelta

import pytest
from sqlalchemy import event

from jobwatchd.model.selection import Selection
from jobwatchd.model.states import State
from jobwatchd.model.usage import Period
from jobwatchd.store import finding, notable, overview, polling, tasks
from tests.store.rows import NOON

DAY = Period(Selection(tasks=True), NOON, NOON + timedelta(days=1))


@pytest.mark.parametrize(
    ("read", "index"),
    [
        (lambda it: notable.failure_groups(it, DAY, 5), "INDEX jobs_gone_wrong"),
        (lambda it: overview.latest_failures(it, Selection(), NOON, 5), "INDEX jobs_gone_wrong"),
        (lambda it: finding.latest_ended(it, Selection(states=[State.FAILED]), 5), "INDEX jobs_gone_wrong"),
        (lambda it: finding.latest_ended(it, Selection(states=[State.FAILED, State.CANCELLED]), 5), "jobs_by_end"),
        (lambda it: tasks.indices_by_state(it, 1, 0, 9), "COVERING INDEX jobs_by_parent"),
        (lambda it: overview.open_jobs(it, NOON, 5), "INDEX jobs_open_alone"),
        (lambda it: finding.latest_open(it, Selection(), 5), "INDEX jobs_open_alone"),
        (lambda it: polling.watchlist(it, "main", NOON), "COVERING INDEX jobs_watched"),
    ],
)
def test_a_query_has_its_index(connection, read, index):
    statements = []
    event.listen(connection, "before_cursor_execute", lambda *call: statements.append(call[2:4]))
    read(connection)
    text, values = statements[0]
    assert index in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {text}", values).all()[0].detail
