"""What is known of a job because it was submitted or cancelled here."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, Text, cast, exists, func, select, update

from jobwatchd.model.ids import split_task
from jobwatchd.model.origins import Origin
from jobwatchd.model.states import State
from jobwatchd.store import watchlist
from jobwatchd.store.schema import doubts, jobs

_PATHS = ("stdout_path", "stderr_path")


class Submission(NamedTuple):
    cluster: str
    job_id: str
    began: datetime
    name: str | None
    owner: str
    tags: Sequence[str]
    paths: tuple[str | None, str | None]
    pinned: bool
    depends_on: str | None
    tasks: Mapping[str, int]  # the index of each id


def record(connection: Connection, it: Submission) -> int:
    row = track(connection, it.cluster, it.job_id, it.began, it.name, it.owner)
    watchlist.add_tags(connection, [row], it.tags)
    expect_output(connection, row, *it.paths, pinned=it.pinned)
    watchlist.set_on(connection, [row], depends_on=it.depends_on)
    declare_tasks(connection, it.cluster, row, it.tasks, it.began, it.owner)
    return row


def track(connection: Connection, cluster: str, job_id: str, began: datetime, name: str | None, owner: str) -> int:
    """A row from before the submission began is of an older job. A later one was discovered a moment ago."""
    before = (jobs.c.cluster == cluster, jobs.c.job_id == job_id, jobs.c.tracked_at < began, watchlist.CURRENT)
    # Unless the id was tracked before any job had it.
    never_seen = (jobs.c.state == State.UNKNOWN) & jobs.c.owner.is_(None) & jobs.c.full_id.is_(None)
    watchlist.supersede(connection, connection.scalars(select(jobs.c.id).where(*before, ~never_seen)).all())
    connection.execute(update(jobs).where(*before).values(not_before=began, name=name, owner=owner))
    watchlist.add(connection, cluster, [job_id], Origin.EXPLICIT, began, not_before=began, name=name, owner=owner)
    return watchlist.track(connection, cluster, [job_id], began)[job_id]


def expect_output(connection: Connection, row: int, stdout: str | None, stderr: str | None, *, pinned: bool) -> None:
    """Pinned paths stay whatever the scheduler's record says."""
    paths = {name: func.coalesce(path, jobs.c[name]) for name, path in zip(_PATHS, (stdout, stderr), strict=True)}
    pins = {f"{name}_pinned": pinned and path is not None for name, path in (("stdout", stdout), ("stderr", stderr))}
    connection.execute(update(jobs).where(jobs.c.id == row).values(**paths, **pins))


def declare_tasks(
    connection: Connection, cluster: str, parent: int, tasks: Mapping[str, int], began: datetime, owner: str
) -> None:
    """So that a task which vanishes before the first poll is still part of its array."""
    if tasks:
        rows = watchlist.add(
            connection, cluster, tasks, Origin.DISCOVERED, began, parent=parent, not_before=began, owner=owner
        )
        watchlist.set_on(connection, rows.values(), parent=parent, witnessed=True)
        watchlist.set_indices(
            connection, {rows[it]: index for it, index in tasks.items() if split_task(it)[1] != index}
        )
        watchlist.set_on(connection, [parent], is_array=True)
        hand_down_paths(connection, parent)


def hand_down_paths(connection: Connection, parent: int) -> None:
    """Gives the tasks their files, where the array's paths are patterns from its submission."""
    array = connection.execute(select(jobs).where(jobs.c.id == parent)).one()._mapping
    for name, pin in zip(_PATHS, ("stdout_pinned", "stderr_pinned"), strict=True):
        pattern, pinned = array[jobs.c[name]], array[jobs.c[pin]]
        if pattern and ("%a" in pattern or pinned):
            lacking = ~jobs.c[pin] if pinned else jobs.c[name].is_(None)
            values = {name: func.replace(pattern, "%a", cast(jobs.c.array_index, Text)), pin: pinned}
            connection.execute(update(jobs).where(jobs.c.parent == parent, lacking).values(values))


def remember_cancel(connection: Connection, row: int, *, requested: bool) -> None:
    """A task that had already left the queue was not ended by this."""
    had_left = exists().where(doubts.c.job == jobs.c.id)
    for which in (jobs.c.id == row, (jobs.c.parent == row) & ~had_left if requested else jobs.c.parent == row):
        connection.execute(update(jobs).where(which, jobs.c.ended_at.is_(None)).values(cancel_requested=requested))


def is_cancel_remembered(connection: Connection, row: int) -> bool:
    return bool(connection.scalar(select(jobs.c.cancel_requested).where(jobs.c.id == row)))
