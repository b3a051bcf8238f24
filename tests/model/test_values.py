import json
import pickle
from collections import ChainMap
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobwatchd.model.ids import format_indices, parse_indices, split_task, task_id
from jobwatchd.model.job import TaskGroup
from jobwatchd.model.limits import MAX_DETAILS, within_limits
from jobwatchd.model.observation import Observation
from jobwatchd.model.states import State
from jobwatchd.model.units import clock_seconds, parse_duration, size_bytes
from jobwatchd.model.words import describe_tasks, printable


@given(st.sets(st.integers(0, 300), min_size=1))
def test_indices_survive_being_written_and_read(indices):
    assert parse_indices(format_indices(indices)) == sorted(indices)


def test_index_lists_take_steps_and_drop_the_limit():
    assert parse_indices("7,1-5:2%3") == [1, 3, 5, 7]
    assert format_indices([9, 3, 8, 7]) == "3,7-9"


@pytest.mark.parametrize("text", ["", "5-1", "1-5:0", "a", "1,,2", "0-999999999"])
def test_bad_or_oversized_index_lists_are_refused(text):
    with pytest.raises(ValueError, match=r"index|1,000,000"):
        parse_indices(text)


@given(st.sampled_from(["12[]", "7"]), st.integers(0, 10**6))
def test_a_task_id_leads_back_to_its_array(array_id, index):
    assert split_task(task_id(array_id, index)) == (array_id, index)


@pytest.mark.parametrize(("text", "seconds"), [(90, 90), ("90", 90), (" 5 M ", 300), ("1h30m", 5400), ("0s", 0)])
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "-5", "5x", "1 30", True, "nan", "9" * 400])
def test_bad_durations_are_refused(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("91", 91), ("5:00", 300), ("100:00:01", 360001), ("1-00:00:02", 86402), ("1:00:00:42", 86442), ("INVALID", None)],
)
def test_clock_times(text, seconds):
    assert clock_seconds(text) == seconds


@given(st.integers(0, 10**9))
def test_a_clock_reads_the_same_in_each_form(seconds):
    hours, rest = seconds // 3600, f"{seconds // 60 % 60:02}:{seconds % 60:02}"
    forms = [f"{hours:02}:{rest}", f"{hours}:{rest}.0", f"{hours // 24}-{hours % 24:02}:{rest}", str(seconds)]
    assert {*map(clock_seconds, forms)} == {seconds}


@pytest.mark.parametrize(("text", "size"), [("8056kb", 8249344), ("1.5G", 3 * 2**29), ("2mw", 2**24), ("", None)])
def test_sizes(text, size):
    assert size_bytes(text) == size


@given(st.text())
def test_printable_text_is_one_line_without_escapes(text):
    assert len(printable(text).splitlines()) <= 1
    assert not {"\x1b", "\x9b", "\x07", "\u202e"} & set(printable(text + "\x1b\x9b\x07\u202e"))


@given(st.dictionaries(st.text(min_size=1, max_size=5), st.integers(0, 20_000), max_size=20))
def test_details_stay_within_their_limit_and_keep_what_is_short(lengths):
    details = {key: "x" * length for key, length in lengths.items()}
    kept = within_limits(Observation(job_id="1", source="", state=State.RUNNING, details=dict(details))).details
    assert sum(len(key) + len(value) for key, value in kept.items()) <= MAX_DETAILS
    assert all(kept[key] == value for key, value in details.items() if len(value) < 1000)


@given(st.dictionaries(st.text(), st.none() | st.integers() | st.text(), max_size=5), st.sampled_from([dict, ChainMap]))
def test_packed_details_read_as_they_were_given_however_often_they_pass(details, kind):
    seen = within_limits(within_limits(Observation(job_id="1", source="", state=State.RUNNING, details=kind(details))))
    assert seen.details == pickle.loads(pickle.dumps(seen)).details == json.loads(seen.details.text) == details


def test_groups_of_tasks_that_read_the_same_are_told_as_one():
    groups = [
        TaskGroup(state=State(state), reason=None, exit_code=code, count=count, indices=indices)
        for state, code, count, indices in [
            ("cancelled", None, 2, "4-5"),
            ("failed", 1, 1, "1"),
            ("failed", 2, 1, "2"),
            ("cancelled", 143, 1, "3"),
        ]
    ]
    assert describe_tasks(groups) == "3 cancelled (3-5); 1 failed with exit code 1 (1); 1 failed with exit code 2 (2)"
