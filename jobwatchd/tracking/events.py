"""Which hooks want which change, and the event that they get."""

import uuid
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from jobwatchd.config import HookConfig
from jobwatchd.model.job import Job, TaskGroup, plain
from jobwatchd.store.outbox import Letter


def job_event(job: Job, tasks: Sequence[TaskGroup]) -> dict[str, Any]:
    values = plain(job)
    del values["details"]
    event = {"id": str(uuid.uuid4()), "type": "job.ended" if job.state.ended else "job.changed", "job": values}
    return {**event, "tasks": [plain(group) for group in tasks]} if tasks else event


def wants(hook: HookConfig, job: Job, *, is_array: bool, explicit: bool) -> bool:
    """A task that was tracked by its own id counts as a job."""
    if is_array if hook.per == "task" else job.parent is not None and not explicit:
        return False
    return (
        job.state in hook.on
        and (hook.clusters is None or job.cluster in hook.clusters)
        and (hook.owners is None or job.owner in hook.owners)
        and (hook.tags is None or not set(hook.tags).isdisjoint(job.tags))
        and (hook.names is None or any(fnmatchcase(job.name or "", pattern) for pattern in hook.names))
    )


def letters(hooks: Mapping[str, HookConfig], job: int | None, event: dict[str, Any]) -> list[Letter]:
    return [Letter(job, name, hook.target, event) for name, hook in hooks.items()]
