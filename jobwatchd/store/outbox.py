"""The deliveries that hooks are owed. One is pending exactly while it has a `next_attempt_at`."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, func, insert, literal, select, update

from jobwatchd.processes import ProcessId, now
from jobwatchd.store.schema import deliveries

_PENDING = deliveries.c.next_attempt_at.is_not(None)
# No retry is put off this long, so a later time means that the clock was set back.
_LONGEST_WAIT = timedelta(hours=2)


class Letter(NamedTuple):
    """An event on its way to one hook."""

    job: int | None
    hook: str
    target: str
    event: dict[str, Any]


class Claim(NamedTuple):
    id: int
    attempts: int
    first_attempt_at: datetime
    event: dict[str, Any]


def add(connection: Connection, letters: Sequence[Letter], at: datetime) -> None:
    if letters:
        rows = [{**letter._asdict(), "event_id": letter.event["id"]} for letter in letters]
        connection.execute(insert(deliveries).values(status="pending", created_at=at, next_attempt_at=at), rows)


def due(connection: Connection, hook: str, at: datetime, limit: int) -> list[int]:
    """A job's events go out in order, so one that waits for a retry holds back the later ones."""
    earlier = deliveries.alias()
    held_back = exists().where(
        earlier.c.job == deliveries.c.job,
        earlier.c.hook.concat("") == deliveries.c.hook,  # the concat keeps SQLite on the index by job
        earlier.c.id < deliveries.c.id,
        earlier.c.next_attempt_at.is_not(None),
    )
    claimants = connection.scalars(
        select(deliveries.c.claimed_by).distinct().where(_PENDING, deliveries.c.hook == hook)
    )
    dead = [claimant for claimant in claimants if claimant and ProcessId.parse(claimant).alive() is False]
    free = deliveries.c.claimed_by.is_(None) | deliveries.c.claimed_by.in_(dead) | (deliveries.c.claimed_until < at)
    is_time = ~deliveries.c.next_attempt_at.between(at + timedelta(microseconds=1), at + _LONGEST_WAIT)
    query = select(deliveries.c.id).where(_PENDING, deliveries.c.hook == hook, is_time, free, ~held_back)
    return list(connection.scalars(query.order_by(deliveries.c.id).limit(limit)))


def claim(connection: Connection, hook: str, due_at: datetime, limit: int, duration: timedelta) -> list[Claim]:
    chosen, at = deliveries.c.id.in_(due(connection, hook, due_at, limit)), now()
    first = func.coalesce(deliveries.c.first_attempt_at, literal(at, deliveries.c.first_attempt_at.type))
    values = {"claimed_by": str(ProcessId.own()), "claimed_until": at + duration, "first_attempt_at": first}
    connection.execute(update(deliveries).where(chosen).values(values))
    query = select(*(deliveries.c[name] for name in Claim._fields)).where(chosen).order_by(deliveries.c.id)
    return [Claim(*row) for row in connection.execute(query)]


def settle(connection: Connection, claimed: Claim, error: str | None, retry_at: datetime | None) -> None:
    status = "delivered" if error is None else "pending" if retry_at else "failed"
    values = {"status": status, "attempts": claimed.attempts + 1, "next_attempt_at": retry_at, "last_error": error}
    ours = (deliveries.c.id == claimed.id, deliveries.c.claimed_by == str(ProcessId.own()))
    connection.execute(update(deliveries).where(*ours).values(**values, claimed_by=None, claimed_until=None))
