"""A selection's rows in the order of some columns."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Text,
    cast,
    func,
    literal_column,
    select,
    type_coerce,
    union_all,
)
from sqlalchemy.types import NullType

from jobwatchd.model.selection import Selection, SortKey
from jobwatchd.store.filters import Condition, conditions_of, narrowed_by_name
from jobwatchd.store.formats import WITH_SORTING
from jobwatchd.store.schema import FOR_SORTING, FORMAT, jobs, readable

# An index leads to rows all over the file, so a filter that few of these match is left to one pass through the table.
_MOST_BY_INDEX = 5000
_IN_INDEX: dict[str, Condition] = {
    **{name: literal_column(FOR_SORTING) for name in ("job_id", "state", "owner", "walltime_s", "max_rss_bytes")},
    **{name: jobs.c.parent.is_(None) for name in ("name", "ended_at")},
}


def in_order(connection: Connection, selection: Selection, keys: Sequence[SortKey], limit: int | None) -> list[int]:
    """Rows without a value come last in either direction, and equal ones in the order in which they were added."""
    terms = [
        ordered
        for column, descending in keys
        for term in _terms(connection, column)
        for ordered in (term.is_(None), term.desc() if descending else term)
    ]
    query = select(jobs.c.id).where(*conditions_of(connection, selection)).order_by(*terms, jobs.c.id).limit(limit)
    narrowing = narrowed_by_name(connection, selection) + _narrowed_by_period(selection)
    if keys and limit and limit <= _MOST_BY_INDEX and not narrowing and _has_index(connection, selection, keys[0]):
        for count in sorted({limit, _MOST_BY_INDEX}):
            if (first := _among_the_first(connection, keys, count)) is None:
                break
            if len(rows := list(connection.scalars(query.where(first)))) == limit:
                return rows
    return list(connection.scalars(query.where(*narrowing)))


def _terms(connection: Connection, name: str) -> Iterator[ColumnElement[Any]]:
    column, is_sqlite = jobs.c[name], connection.dialect.name == "sqlite"
    if readable(connection, column) is not column:
        return
    if name == "job_id":  # 9 comes before 10, and 7_9 before 7_10
        yield cast(column if is_sqlite else func.substring(column, "^[0-9]{1,18}"), BigInteger)
        yield func.coalesce(jobs.c.array_index, -1)
    is_text = isinstance(getattr(column.type, "impl", column.type), Text)
    yield cast(column, Text).collate("C") if is_text and not is_sqlite else column


def _narrowed_by_period(selection: Selection) -> list[Condition]:
    """What `conditions_of` says of `since`, in a form that two indexes can answer."""
    if not selection.since:
        return []
    recent = jobs.alias()
    rows = select(recent.c.id) if selection.tasks else select(recent.c.id).where(recent.c.parent.is_(None))
    parts = (recent.c.ended_at.is_(None), recent.c.ended_at >= selection.since)
    return [jobs.c.id.in_(union_all(*map(rows.where, parts)))]


def _has_index(connection: Connection, selection: Selection, key: SortKey) -> bool:
    is_new_enough = connection.dialect.name == "sqlite" and connection.info[FORMAT] >= WITH_SORTING
    return is_new_enough and key.column in _IN_INDEX and not selection.tasks


def _among_the_first(connection: Connection, keys: Sequence[SortKey], count: int) -> Condition | None:
    """Has up to twice `count` rows, and every row that precedes one of them. None if too few have a value."""
    name, descending = keys[0]
    typed, *tie_breakers = _terms(connection, name)
    term = type_coerce(typed, NullType())  # a time that is read and written again can be other text
    in_index = select(term.label("value"), jobs.c.id).where(_IN_INDEX[name], term.is_not(None))
    ranked = in_index.order_by(term.desc() if descending else term)
    if (bound := connection.scalar(ranked.offset(count).limit(1))) is None:
        return None
    # Not by a range, for which SQLite 3.26 does not use the index of an expression.
    ahead = ranked.limit(count).subquery().c
    parts = [select(ahead.id).where(ahead.value != bound)]
    if not (tie_breakers or keys[1:]):  # the index has equal rows in the order that is asked for
        parts.append(select(in_index.where(term == bound).order_by(jobs.c.id).limit(count).subquery().c.id))
    return jobs.c.id.in_(union_all(*parts))
