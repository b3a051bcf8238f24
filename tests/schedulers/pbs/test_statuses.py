import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobwatchd.model.observation import Observation
from jobwatchd.model.states import State
from jobwatchd.schedulers.pbs import statuses

LAUNCH, NODE, MEMORY = (("failed", reason) for reason in ("launch_failure", "node_failure", "out_of_memory"))
TIMEOUT, OTHER = ("timeout", None), ("failed", None)
TORQUE = {LAUNCH: [1, 2, 3, 7, 8, 9, 13, 14], NODE: [4, 5, 6], MEMORY: [10], TIMEOUT: [11, 12], OTHER: [15, 29, 99]}
PBSPRO = {
    LAUNCH: [1, 2, 3, 7, 10, 13, 16, 17, 21, 23, 30],
    NODE: [4, 5, 6, 14, 20],
    MEMORY: [26, 27],
    TIMEOUT: [28, 29],
    OTHER: [8, 9, 11, 12, 15, 18, 19, 22, 24, 25, 99],
}


def read(status, verdicts=statuses.TORQUE):
    job = Observation(job_id="1", source="qstat", state=State.FINISHED)
    statuses.apply_status(job, status, verdicts)
    return job


@pytest.mark.parametrize(("verdicts", "table"), [(statuses.TORQUE, TORQUE), (statuses.PBSPRO, PBSPRO)])
def test_each_negative_status_has_its_dialects_meaning_and_no_exit_code(verdicts, table):
    wanted = {-number: (*meaning, None, None) for meaning, numbers in table.items() for number in numbers}
    jobs = {status: read(status, verdicts) for status in {*wanted, *verdicts}}
    assert {status: (job.state, job.reason, job.exit_code, job.signal) for status, job in jobs.items()} == wanted


@pytest.mark.parametrize(
    ("status", "code", "signal"),
    [(137, 137, None), (255, 255, None), (256, None, None), (271, 143, 15), (395, 139, 11), (10009, 137, 9)],
)
def test_the_exit_code_is_what_a_shell_would_report(status, code, signal):
    assert (read(status).exit_code, read(status).signal) == (code, signal)


@given(st.integers(-100, 11000))
def test_only_zero_succeeds_and_the_raw_status_is_kept(status):
    job = read(status)
    assert (job.state is State.SUCCEEDED, job.raw_exit_status) == (status == 0, str(status))
    assert job.exit_code is None or 0 <= job.exit_code < 256


@pytest.mark.parametrize(
    ("status", "wanted"),
    [(0, ("cancelled", 0)), (271, ("cancelled", 143)), (300, ("cancelled", None)), (-11, ("timeout", None))],
)
def test_a_delete_outranks_all_but_a_timeout_and_invents_no_code(status, wanted):
    job = read(status)
    statuses.apply_delete(job)
    assert (job.state, job.exit_code) == wanted
