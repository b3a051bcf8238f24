"""The indexes for sorting make a first page quick, and change no order."""

import re
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete, event

from jobwatchd.model.selection import Selection, SortKey
from jobwatchd.model.states import State
from jobwatchd.store import finding, sorting
from jobwatchd.store.schema import jobs
from tests.store.rows import HOUR, NOON, add

HEADINGS = ["job_id", "name", "state", "owner", "walltime_s", "max_rss_bytes", "ended_at"]
TEXTS = st.sampled_from([None, "", "ann", "Bo", "bo", "7", "70", "åsa"])
NUMBERS = st.none() | st.integers(0, 3)
ROWS = st.fixed_dictionaries(
    {
        "job_id": st.sampled_from(["0", "7", "7.0", "7[]", "9", "10", "Moab.3", "x"]),
        "superseded": st.just(True),  # so that ids can repeat
        "parent": st.sampled_from([None, None, None, 1]),
        "state": st.sampled_from([State.FAILED, State.CANCELLED]),
        "ended_at": st.sampled_from([None, NOON, NOON + HOUR]),
        **dict.fromkeys(("name", "owner"), TEXTS),
        **dict.fromkeys(("walltime_s", "max_rss_bytes", "cpus", "array_index"), NUMBERS),
    }
).map(lambda row: row if row["ended_at"] else row | {"state": State.RUNNING})
KEYS = st.lists(st.builds(SortKey, st.sampled_from([*HEADINGS, "cpus"]), st.booleans()), min_size=1, max_size=2)


def sorted_in_python(stored, keys):
    def value(job, column):
        if column != "job_id":
            return getattr(job, column)
        return int(re.match(r"\d*", job.job_id)[0] or 0), -1 if job.array_index is None else job.array_index, job.job_id

    for column, descending in reversed(keys):
        known = [job for job in stored if value(job, column) is not None]
        known.sort(key=lambda job: value(job, column), reverse=descending)
        stored = known + [job for job in stored if value(job, column) is None]
    return [job.id for job in stored]


@given(rows=st.lists(ROWS, min_size=12, max_size=25), orders=st.lists(KEYS, min_size=3, max_size=3))
def test_each_page_is_the_start_of_the_whole_order(connection, monkeypatch, rows, orders):
    monkeypatch.setattr(sorting, "_MOST_BY_INDEX", 6)
    connection.execute(delete(jobs))
    stored = add(connection, [{}, *rows])
    for keys, states, tasks in product(orders, ([], [State.FAILED]), (False, True)):
        chosen = [it for it in stored if it.state in (states or State) and (tasks or not it.parent)]
        wanted = sorted_in_python(chosen, keys)
        for limit in (1, 3, 7):
            assert sorting.in_order(connection, Selection(states=states, tasks=tasks), keys, limit) == wanted[:limit]


def test_equal_times_keep_their_order_if_another_program_wrote_them_without_a_fraction(connection):
    add(connection, [{}] * 9)
    connection.exec_driver_sql("UPDATE jobs SET ended_at = datetime(ended_at)")
    assert sorting.in_order(connection, Selection(), [SortKey("ended_at", descending=True)], 3) == [1, 2, 3]


def steps(connection, read):
    """Of SQLite's virtual machine."""
    counted = []
    connection.connection.driver_connection.set_progress_handler(lambda: counted.append(1), 1)
    read()
    return len(counted)


def add_history(connection, numbers):
    varying = ({"walltime_s": n % 7, "max_rss_bytes": n * 31 % 1000, "ended_at": NOON + n * HOUR} for n in numbers)
    rows = [it | {"owner": "ann", "name": f"step-{n % 3}"} for n, it in zip(numbers, varying, strict=True)]
    add(connection, rows, numbers[0])


def test_a_first_page_takes_no_more_work_in_a_longer_history(connection):
    def work():
        return {
            key: steps(connection, lambda key=key: sorting.in_order(connection, Selection(), [key], 5))
            for key in map(SortKey._make, product(HEADINGS, (False, True)))
        }

    add_history(connection, range(1, 51))
    short = work()
    add_history(connection, range(51, 501))
    assert [key for key, count in work().items() if count > 1.5 * short[key]] == []


@pytest.mark.parametrize("selection", [Selection(owners=["ann"]), Selection(states=[State.CANCELLED, State.RUNNING])])
def test_no_filter_is_led_to_an_index_for_sorting(connection, selection):
    statements = []
    event.listen(connection, "before_cursor_execute", lambda *call: statements.append(call[2:4]))
    for read in (finding.latest_ended, finding.latest_open):
        read(connection, selection, 5)
    sorting.in_order(connection, replace(selection, since=NOON), [SortKey("owner")], 5)
    plans = [connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {text}", values).all() for text, values in [*statements]]
    assert len(plans) == 3
    assert "jobs_sorted_by" not in str(plans)
