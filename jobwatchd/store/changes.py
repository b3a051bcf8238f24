"""What a poll writes: rows, transitions and doubts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, case, delete, func, insert, literal, null, select, update

from jobwatchd.model.batches import batched
from jobwatchd.model.observation import LASTING_FACTS, USAGE, Observation
from jobwatchd.model.states import WAITING, State
from jobwatchd.model.tracked import Decision, Standing, Tracked
from jobwatchd.store.bulk import among, execute_many, values_in
from jobwatchd.store.formats import MAX_BOUND
from jobwatchd.store.polling import outcome_json
from jobwatchd.store.schema import doubts, jobs, transitions
from jobwatchd.store.watchlist import add_tags, set_indices, set_on

# Usage is among these: a figure from the start of the run would be wrong at its end.
_REPLACED = ("state", "reason", "exit_code", "signal", "raw_state", "raw_exit_status", "message", "warning", *USAGE)
# SQLite writes an index's entry anew even for the same value, so these are set only where one is new.
_INDEXED = ("name", "owner", "stdout_path", "stderr_path")
_UNINDEXED = tuple(name for name in LASTING_FACTS if name not in _INDEXED)
_ARRAYS = jobs.alias()
_ROW_KEYS = (
    *("row", "source", "stamp", "changed_at", "witnessed", "announced"),
    *("submitted_at", "zoneless", "started_at", "hosts", "ended_at"),
    *_REPLACED,
    *(f"new_{name}" for name in _UNINDEXED),
)
_ALL_KEYS = (*_ROW_KEYS, *(f"new_{name}" for name in _INDEXED))
_TRANSITION_KEYS = (
    "job",
    "from_state",
    "to_state",
    "reason",
    "exit_code",
    "observed_at",
    "occurred_at",
    "source",
    "raw_state",
)
_copied_values = attrgetter(*_REPLACED, *_UNINDEXED)
_indexed_values = attrgetter(*_INDEXED)
_PINS = {"stdout_path": jobs.c.stdout_pinned, "stderr_path": jobs.c.stderr_pinned}


def _new_or_kept(name: str) -> ColumnElement[Any]:
    value = func.coalesce(bindparam(f"new_{name}", type_=jobs.c[name].type), jobs.c[name])
    return case((_PINS[name], jobs.c[name]), else_=value) if name in _PINS else value


_OF_AN_EARLIER_RUN = {"cause": null(), "cause_text": null()}
_UPDATE = (
    update(jobs)
    .where(jobs.c.id == bindparam("row"))
    .values({name: _new_or_kept(name) for name in _UNINDEXED} | _OF_AN_EARLIER_RUN)
)
_UPDATE_ALL = _UPDATE.values({name: _new_or_kept(name) for name in _INDEXED})
_INSERT_TRANSITION = insert(transitions)
_SELECT_STANDINGS = select(jobs.c.id, *(jobs.c[name] for name in Standing._fields[:-1]), _ARRAYS.c.origin).outerjoin(
    _ARRAYS, _ARRAYS.c.id == jobs.c.parent
)
_standing = cache(Standing)  # there are few different ones


def standings(connection: Connection, row_ids: Iterable[int]) -> dict[int, Standing]:
    found: dict[int, Standing] = {}
    for rows, *columns in values_in(connection, _SELECT_STANDINGS, jobs.c.id, row_ids):
        found.update(zip(rows, map(_standing, *columns), strict=True))
    return found


# A decision, its observation, and the new values of `witnessed` and `announced`.
Change = tuple[Decision, Observation, bool, bool]


def write_observations(connection: Connection, changes: Sequence[Change], at: datetime) -> None:
    """A transition is added unless only the facts are new."""
    if not changes:
        return
    rows, whole_rows, steps, stale, freed, revived, rare = [], [], [], set(), [], [], {}
    ends: dict[State, list[int]] = {}
    for decision, seen, witnessed, announced in changes:
        job = decision.job
        marks = (job.id, seen.source or None, decision.stamp, at, witnessed, announced)
        row = marks + _times(job, seen, at) + _copied_values(seen)
        if _changes_an_index(job, seen):
            whole_rows.append(row + _indexed_values(seen))
        else:
            rows.append(row)
        if (is_new := is_step(job, seen)) and seen.state.ended and seen.ended_at:
            ends.setdefault(job.state, []).append(job.id)
        elif is_new:
            steps.append(_transition(job, seen, at))
        if job.parent and (is_new or seen.warning is not job.warning):
            stale.add(job.parent)
        if seen.unlimited and job.walltime_limit_s:
            freed.append(job.id)
        if job.state.ended and not seen.state.ended:
            revived.append(job.id)
        if seen.is_alone or seen.by_hand or seen.tags or seen.array_index is not None:
            rare[job.id] = seen
    execute_many(connection, _UPDATE, _ROW_KEYS, rows)
    execute_many(connection, _UPDATE_ALL, _ALL_KEYS, whole_rows)
    execute_many(connection, _INSERT_TRANSITION, _TRANSITION_KEYS, steps)
    for before, ended in ends.items():
        _add_ends(connection, ended, before, at)
    set_on(connection, stale, stale=True)
    set_on(connection, freed, walltime_limit_s=None)
    _write_rare_facts(connection, rare)
    # A cancel that was asked for an earlier run says nothing about this one.
    set_on(connection, revived, cancel_requested=False)


def _add_ends(connection: Connection, row_ids: Sequence[int], before: State, at: datetime) -> None:
    """These transitions say nothing that the rows do not, and the database copies sooner than it is told."""
    values = {
        "job": jobs.c.id,
        "from_state": literal(before, transitions.c.from_state.type),
        "to_state": jobs.c.state,
        "observed_at": literal(at, transitions.c.observed_at.type),
        "occurred_at": jobs.c.ended_at,
        **{name: jobs.c[name] for name in ("reason", "exit_code", "source", "raw_state")},
    }
    for batch in batched(row_ids, MAX_BOUND):
        rows = select(*values.values()).where(among(jobs.c.id, batch)).order_by(jobs.c.id)
        connection.execute(insert(transitions).from_select(list(values), rows))


def _write_rare_facts(connection: Connection, rare: Mapping[int, Observation]) -> None:
    """Few back ends give these, so they are kept out of the statement that every row costs."""
    set_indices(connection, {row: seen.index for row, seen in rare.items()})
    set_on(connection, [row for row, seen in rare.items() if seen.by_hand], cancel_requested=True)
    tagged: dict[tuple[str, ...], list[int]] = {}
    for row, seen in rare.items():
        tagged.setdefault(seen.tags, []).append(row)
    for names, rows in tagged.items():
        add_tags(connection, rows, names)


def is_step(job: Tracked, seen: Observation) -> bool:
    """The same end twice is the end of another run."""
    return seen.state is not job.state or seen.state.ended


def _changes_an_index(job: Tracked, seen: Observation) -> bool:
    return (
        seen.name not in (job.name, None)
        or seen.owner not in (job.owner, None)
        or seen.stdout_path not in (job.stdout_path, None)
        or seen.stderr_path not in (job.stderr_path, None)
    )


def _times(job: Tracked, seen: Observation, at: datetime) -> tuple[Any, ...]:
    """The values of `_ROW_KEYS` from `submitted_at` to `ended_at`."""
    offered = seen.submitted_at or seen.requeued_at
    keep_submit = job.submitted_at and not (job.zoneless and offered and not seen.zoneless)
    submitted_at, zoneless = (job.submitted_at, job.zoneless) if keep_submit else (offered, seen.zoneless)
    started_at = hosts = None
    if seen.state not in WAITING and not seen.never_ran:
        # A start that the live queue gave has a zone; the one in a log may not.
        prefer_known = seen.zoneless and job.state in (State.RUNNING, State.EXITING) and job.started_at
        started_at, hosts = (
            job.started_at if prefer_known else seen.started_at or job.started_at,
            seen.hosts or job.hosts,
        )
    ended_at = (seen.ended_at or at) if seen.state.ended else None
    return submitted_at, zoneless, started_at, hosts, ended_at


def _transition(job: Tracked, seen: Observation, at: datetime) -> tuple[Any, ...]:
    """The values of `_TRANSITION_KEYS`."""
    occurred_at = None
    if seen.state is State.RUNNING and job.state is not State.SUSPENDED:
        occurred_at = seen.started_at
    elif seen.state is State.QUEUED and job.state is State.UNKNOWN:
        occurred_at = seen.requeued_at or seen.submitted_at
    return (
        job.id,
        job.state,
        seen.state,
        seen.reason,
        seen.exit_code,
        at,
        occurred_at,
        seen.source or None,
        seen.raw_state,
    )


def write_stamps(connection: Connection, decisions: Sequence[Decision]) -> None:
    if decisions:
        values = [{"row": decision.job.id, "stamp": decision.stamp} for decision in decisions]
        connection.execute(update(jobs).where(jobs.c.id == bindparam("row")), values)


def write_doubts(connection: Connection, decisions: Sequence[Decision]) -> None:
    changed = [decision for decision in decisions if decision.doubt != decision.job.doubt]
    for batch in batched((decision.job.id for decision in changed if decision.job.doubt), MAX_BOUND):
        connection.execute(delete(doubts).where(doubts.c.job.in_(batch)))
    values = [
        {
            "job": job.id,
            "verdict": doubt.verdict,
            "since": doubt.since.wall,
            "boot": doubt.since.boot,
            "uptime": doubt.since.uptime,
            "asked_at": doubt.asked_at,
            "outcome": doubt.outcome and outcome_json().dump_json(replace(doubt.outcome, details=None)).decode(),
            "recheck_at": doubt.recheck_at,
        }
        for job, _, doubt, _ in changed
        if doubt
    ]
    if values:
        connection.execute(insert(doubts), values)


def mark_verified(connection: Connection, verified: Iterable[Tracked]) -> None:
    """A `track` that came in meanwhile still stands."""
    if values := [{"row": job.id, "since": job.verify_since} for job in verified]:
        unchanged = (jobs.c.id == bindparam("row"), jobs.c.verify_since == bindparam("since"))
        connection.execute(update(jobs).where(*unchanged).values(verify_since=None), values)
