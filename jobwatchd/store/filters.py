"""A `Selection` as SQL."""

import fnmatch
from collections.abc import Callable
from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Select,
    exists,
    func,
    literal_column,
    or_,
    select,
    union_all,
)

from jobwatchd.model.failures import marks_of
from jobwatchd.model.patterns import host_regex, name_regex
from jobwatchd.model.selection import Selection
from jobwatchd.store.formats import WITH_LOOKUPS
from jobwatchd.store.schema import FORMAT, WENT_WRONG, jobs, readable, tags

Condition = ColumnElement[bool]

_FEW = 5000

IS_OPEN = jobs.c.ended_at.is_(None)
HAS_GONE_WRONG: Condition = literal_column(WENT_WRONG)
# A job that no poll has seen has no time of submission.
OPEN_SINCE = func.coalesce(jobs.c.submitted_at, jobs.c.tracked_at)


def conditions_of(connection: Connection, selection: Selection) -> list[Condition]:
    """A period has the jobs that ended in it, and those from before its end that are still open."""
    conditions = filters_of(connection, selection, jobs.c, jobs.c.id)
    if selection.since:
        conditions.append(IS_OPEN | (jobs.c.ended_at >= selection.since))
    if selection.until:
        conditions.append(func.coalesce(jobs.c.ended_at, OPEN_SINCE) < selection.until)
    return conditions if selection.tasks else [jobs.c.parent.is_(None), *conditions]


def narrowed_to(connection: Connection, rows: Select[int] | CompoundSelect[int]) -> list[Condition]:
    """Leads SQLite to these rows, which a lookup index gives, unless they are so many that another may do better."""
    has_lookups = connection.dialect.name == "sqlite" and connection.info[FORMAT] >= WITH_LOOKUPS
    return [jobs.c.id.in_(rows)] if has_lookups and not connection.scalar(rows.offset(_FEW).limit(1)) else []


def narrowed_by_name(connection: Connection, selection: Selection) -> list[Condition]:
    """It leaves out no job that `conditions_of` has. An index can find only a name whose start is given."""
    has_starts = all(not it.startswith(("*", "?")) and "[" not in it for it in selection.names)
    if selection.tasks or not (selection.names and has_starts):
        return []
    named = jobs.alias().c
    in_index = select(named.id).where(named.name.is_not(None), named.parent.is_(None))
    return narrowed_to(
        connection, union_all(*(in_index.where(named.name.bool_op("GLOB")(it)) for it in selection.names))
    )


def filters_of(connection: Connection, selection: Selection, row: Any, row_id: ColumnElement[int]) -> list[Condition]:
    """All but `tasks` and the period, for any table that has the columns of a job."""
    # The concat keeps SQLite from reading a whole cluster through its index, where time or row id narrow more.
    filters = (
        (row.state, selection.states),
        (row.cluster.concat(""), selection.clusters),
        (row.owner, selection.owners),
    )
    conditions: list[Condition] = [column.in_(values) for column, values in filters if values]
    if selection.tags:
        tagged = select(tags.c.job).where(tags.c.tag.in_(selection.tags))
        conditions.append(row_id.in_(tagged) | row.parent.in_(tagged))
    if selection.names:
        conditions.append(_it_or_its_array(row, lambda it: _is_named(connection, it.name, selection)))
    if selection.work_dirs:
        conditions.append(_it_or_its_array(row, lambda it: _is_within(it.work_dir, selection)))
    if selection.causes or selection.hosts:
        task = jobs.alias().c
        by_a_task = exists().where(task.parent == row_id, _ran_so(connection, task, selection))
        conditions.append(_ran_so(connection, row, selection) | (row.is_array & by_a_task))
    return conditions


def _it_or_its_array(row: Any, condition: Callable[[Any], Condition]) -> Condition:
    array = jobs.alias().c
    return or_(condition(row), row.parent.is_not(None) & exists().where(array.id == row.parent, condition(array)))


def _is_named(connection: Connection, name: ColumnElement[str], selection: Selection) -> Condition:
    if connection.dialect.name != "sqlite":
        return or_(*(name.regexp_match(name_regex(pattern)) for pattern in selection.names))
    # GLOB is several times quicker than a call into Python, but reads brackets in a way of its own.
    return or_(
        *(
            name.regexp_match(f"^{fnmatch.translate(pattern)}") if "[" in pattern else name.bool_op("GLOB")(pattern)
            for pattern in selection.names
        )
    )


def _is_within(path: ColumnElement[str], selection: Selection) -> Condition:
    """LIKE would ignore case on SQLite."""
    starts = (f"{folder.rstrip('/')}/" for folder in selection.work_dirs)
    return or_(*(func.substr(path.concat("/"), 1, len(start)) == start for start in starts))


def _ran_so(connection: Connection, row: Any, selection: Selection) -> Condition:
    """One condition, so that it takes one task to match both a cause and a host."""
    marks = (mark for kind in selection.causes for mark in marks_of(kind).items())
    causes = [readable(connection, row[column]) == value.value for column, value in marks]
    hosts = [_has_host(row.hosts, host) for host in selection.hosts]
    return or_(*causes) & or_(*hosts) if causes and hosts else or_(*causes, *hosts)


def _has_host(hosts: ColumnElement[str], host: str) -> Condition:
    """Most rows are ruled out before the regular expression, which costs SQLite a call into Python."""
    return (hosts.contains(host, autoescape=True) | hosts.contains("[")) & hosts.regexp_match(host_regex(host))
