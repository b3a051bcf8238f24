"""Which hooks want which event. Deliveries are added in the caller's transaction."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from jobwatchd.config import HookConfig
from jobwatchd.config.hook import ARRAY_FAILING, CLUSTER_DOWN, CLUSTER_UP
from jobwatchd.model.events import Event, cluster_event, job_event
from jobwatchd.model.job import Job
from jobwatchd.model.states import FAILURES, State
from jobwatchd.processes import now
from jobwatchd.store import Connection, arrays, outbox, queries
from jobwatchd.store.clusters import Health

# One failed poll is a hiccup, which nobody wants a message about.
DOWN_AFTER_POLLS = 3


class Role(NamedTuple):
    is_array: bool
    explicit: bool  # a task that was tracked by its own id counts as a job


class Announcer:
    def __init__(self, hooks: Mapping[str, HookConfig]) -> None:
        self._hooks = hooks

    def may_want(self, state: State, *, is_task: bool) -> bool:
        """Saves loading the rows of an array's tasks, which few hooks want."""
        return any(state in hook.on and (hook.per == "task" or not is_task) for hook in self._hooks.values())

    def job_changes(self, connection: Connection, changed: Mapping[int, Role]) -> None:
        letters = []
        for job in queries.by_row_id(connection, changed, details=False).values():
            role = changed[job.id]
            if names := [name for name, hook in self._hooks.items() if _wants(hook, job, role)]:
                event = job_event(job, queries.task_groups(connection, job.id) if role.is_array else [])
                letters += self._letters(names, job.id, f"job {job.id}", event)
        outbox.add(connection, letters)

    def early_warnings(self, connection: Connection, counts: Mapping[int, Mapping[State, int]]) -> None:
        """For open arrays, given with their tasks' states. Each hook is warned once."""
        thresholds = {name: count for name, hook in self._hooks.items() if (count := hook.failures_to_warn_at)}
        for row, states in counts.items():
            failures = sum(states.get(state, 0) for state in FAILURES)
            names = {name for name, count in thresholds.items() if failures >= count}
            if names := names and names - outbox.hooks_told(connection, row, ARRAY_FAILING):
                job = queries.by_row_id(connection, [row], details=False)[row]
                first = arrays.first_results(connection, row, max(thresholds[name] for name in names))
                due = [
                    n
                    for n in sorted(names)
                    if _passes(self._hooks[n], job) and FAILURES.issuperset(first[: thresholds[n]])
                ]
                if due:
                    event = job_event(job, queries.task_groups(connection, row), ARRAY_FAILING)
                    outbox.add(connection, self._letters(due, row, f"job {row}", event))

    def cluster_health(self, connection: Connection, before: Health, failures: int, error: str | None) -> None:
        if (failures >= DOWN_AFTER_POLLS) == (before.failures >= DOWN_AFTER_POLLS):
            return
        event_type = CLUSTER_DOWN if failures else CLUSTER_UP
        event = cluster_event(event_type, before.name, before.last_success_at, error or before.last_error)
        names = [
            name
            for name, hook in self._hooks.items()
            if event_type in hook.on and (hook.clusters is None or before.name in hook.clusters)
        ]
        outbox.add(connection, self._letters(names, None, f"cluster {before.name}", event))

    def _letters(self, names: Iterable[str], job: int | None, subject: str, event: Event) -> list[outbox.Letter]:
        return [
            outbox.Letter(job, subject, name, lane, target, now() + self._hooks[name].digest, event)
            for name in names
            for lane, target in self._hooks[name].targets.items()
        ]


def _wants(hook: HookConfig, job: Job, role: Role) -> bool:
    if role.is_array if hook.per == "task" else job.parent is not None and not role.explicit:
        return False
    return job.state in hook.on and _passes(hook, job)


def _passes(hook: HookConfig, job: Job) -> bool:
    return (
        (hook.clusters is None or job.cluster in hook.clusters)
        and (hook.owners is None or job.owner in hook.owners)
        and (hook.tags is None or not set(hook.tags).isdisjoint(job.tags))
        and (hook.names is None or any(fnmatchcase(job.name or "", pattern) for pattern in hook.names))
    )
