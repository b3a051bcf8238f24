"""Which changes are news, and so become events. Pure functions."""

import re
from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from jobwatchd.model.events import CLUSTER_DOWN, CLUSTER_UP
from jobwatchd.model.moment import Moment
from jobwatchd.model.observation import Observation
from jobwatchd.model.origins import Origin
from jobwatchd.model.states import State
from jobwatchd.model.tracked import Standing

# One failed poll is a hiccup, which nobody wants a message about.
DOWN_AFTER_POLLS = 3

# Better a message about an hour of history than none about a job that has just ended.
_IF_NO_CLOCK_TELLS = timedelta(hours=1)
_UNDER_WAY = (State.QUEUED, State.HELD, State.RUNNING, State.SUSPENDED)
_EVERYBODY = "*"
_NOTE = "watched since "


@dataclass(frozen=True)
class Watching:
    """Since when each owner's jobs have been discovered on one cluster."""

    since: Mapping[str, datetime] = field(default_factory=dict)

    def is_news(self, seen: Observation, owner: str | None, standing: Standing) -> bool:
        """Always for a job that was tracked by name, or whose array was, and for one that a poll saw open."""
        if is_witnessed(seen, standing) or Origin.EXPLICIT in (standing.origin, standing.array_origin):
            return True
        return standing.origin is not Origin.IMPORTED and self.covers(seen, owner)

    def covers(self, seen: Observation, owner: str | None) -> bool:
        """If the job was over before its owner was watched, it is history."""
        starts = [self.since[name] for name in (owner, _EVERYBODY) if name and name in self.since]
        began = min(starts or self.since.values(), default=None)
        # Schedulers give whole seconds.
        return began is None or seen.ended_at is None or seen.ended_at >= began.replace(microsecond=0)


def is_witnessed(seen: Observation, standing: Standing) -> bool:
    return standing.witnessed or seen.state in _UNDER_WAY


def watch(
    notes: MutableMapping[str, str], owners: Iterable[str] | None, now: Moment, first_poll_at: datetime | None
) -> Watching:
    """Notes when these owners, or with None everybody, were first watched, unless `notes` already say."""
    known = {key.removeprefix(_NOTE): _read(text) for key, text in notes.items() if key.startswith(_NOTE)}
    wanted = [_EVERYBODY] if owners is None else [*owners]
    if first_poll_at and not known:  # format 0001 kept one time for the whole cluster
        known = dict.fromkeys(_discovered_before(notes) or wanted, Moment(first_poll_at, "", 0))
    known = dict.fromkeys(wanted, now) | known
    for owner, began in known.items():
        if began.wall > now.wall:  # the clock was ahead then
            passed = now.since(began) if now.since(began) >= timedelta(0) else _IF_NO_CLOCK_TELLS
            known[owner] = began = began._replace(wall=now.wall - passed)
        notes[_NOTE + owner] = f"{began.wall.isoformat()} {began.uptime} {began.boot}"
    since = {owner: began.wall for owner, began in known.items()}
    return Watching(since or ({_EVERYBODY: first_poll_at} if first_poll_at else {}))


def outage_news(failures_before: int, failures: int) -> str | None:
    """The type of the event, given the polls in a row that had failed and that have now."""
    if (failures >= DOWN_AFTER_POLLS) == (failures_before >= DOWN_AFTER_POLLS):
        return None
    return CLUSTER_DOWN if failures else CLUSTER_UP


def _discovered_before(notes: Iterable[str]) -> list[str]:
    """The owners that discovery names in its own notes, as in `discovered sacct ['alice', 'bob']`."""
    return [owner for key in notes if key.startswith("discovered ") for owner in re.findall(r"'([^']+)'", key)]


def _read(text: str) -> Moment:
    wall, uptime, boot = text.split(" ", 2)
    return Moment(datetime.fromisoformat(wall), boot, float(uptime))
