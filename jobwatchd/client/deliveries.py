"""What each hook is owed."""

from collections.abc import Mapping
from typing import Any

from jobwatchd.client.session import Session
from jobwatchd.config import HookConfig
from jobwatchd.store import outbox


def hook_targets(session: Session) -> list[dict[str, Any]]:
    """Each target that is configured, or that is still owed something."""
    hooks = session.config.hooks
    targets = {outbox.Lane(name, lane): target for name, hook in hooks.items() for lane, target in hook.targets.items()}
    with session.database.read() as connection:
        backlogs = outbox.backlogs(connection)
    rows = []
    for lane in targets | backlogs:
        backlog = backlogs.get(lane) or outbox.Backlog(targets[lane], 0, 0, None, None)
        rows.append(
            {
                "hook": lane.hook,
                "target": targets.get(lane, backlog.target),
                "configured": lane in targets,
                "on": sorted(hooks[lane.hook].on) if lane in targets else [],
                "pending": backlog.pending,
                "failed": backlog.failed,
                "last_error": backlog.last_error,
            }
        )
    return rows


def retry(session: Session, hooks: Mapping[str, HookConfig]) -> int:
    with session.database.write() as connection:
        return outbox.retry(
            connection, [outbox.Lane(name, lane) for name, hook in hooks.items() for lane in hook.targets]
        )
