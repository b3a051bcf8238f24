"""The events that hooks get."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from jobwatchd.model.job import Job, TaskGroup, format_time, plain

Event = dict[str, Any]


def job_event(job: Job, tasks: Sequence[TaskGroup], event_type: str | None = None) -> Event:
    values = plain(job)
    del values["details"]
    event_type = event_type or ("job.ended" if job.state.ended else "job.changed")
    event = {"id": str(uuid.uuid4()), "type": event_type, "job": values}
    return {**event, "tasks": [plain(group) for group in tasks]} if tasks else event


def cluster_event(event_type: str, name: str, last_success_at: datetime | None, last_error: str | None) -> Event:
    """For `cluster.up` too, the time and the error are those of the outage."""
    cluster = {
        "name": name,
        "last_success_at": last_success_at and format_time(last_success_at),
        "last_error": last_error,
    }
    return {"id": str(uuid.uuid4()), "type": event_type, "cluster": cluster}
