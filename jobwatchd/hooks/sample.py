"""The event that `hooks test` sends."""

from typing import Any

from jobwatchd.model.events import Event, job_event
from jobwatchd.model.job import JOB_COLUMNS, Job
from jobwatchd.model.states import State
from jobwatchd.processes import now, user_name


def sample_event() -> Event:
    """Its cluster and id match no real job, and `test` lets a receiver tell."""
    values: dict[str, Any] = dict.fromkeys(JOB_COLUMNS)
    values |= {"id": 0, "cluster": "jobwatchd-test", "job_id": "0", "name": "test", "owner": user_name()}
    values |= {"state": State.FAILED, "exit_code": 3, "walltime_s": 754, "walltime_limit_s": 3600}
    values |= {"message": "sent by jobwatchd hooks test", "tracked_at": now(), "ended_at": now()}
    return job_event(Job(**values), []) | {"test": True}
