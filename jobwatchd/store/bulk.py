"""Reading and writing thousands of rows at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Dialect, Insert, Select, Update, bindparam

from jobwatchd.model.batches import batched
from jobwatchd.store.formats import MAX_BOUND
from jobwatchd.store.types import JsonText

# Below this, compiling the statement costs more than it saves.
_MANY = 50


class _Parameter(NamedTuple):
    name: str
    default: Any
    convert: Callable[[Any], Any] | None
    is_hashable: bool


def execute_many(
    connection: Connection, statement: Insert | Update, keys: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """As `connection.execute`, at a third of the cost on SQLite: values are converted by column, and each only once."""
    dialect = connection.dialect
    if not dialect.positional or len(rows) < _MANY:
        if rows:
            connection.execute(statement, [dict(zip(keys, row, strict=True)) for row in rows])
        return
    text, parameters = _compiled(statement, dialect, tuple(keys))
    given = dict(zip(keys, zip(*rows, strict=True), strict=True))
    columns: list[Iterable[Any]] = []
    marks = []
    for name, default, convert, is_hashable in parameters:
        values: Any = given.get(name) or [default] * len(rows)
        # The driver looks for an adapter for each None, which takes ten times as long as binding a value.
        is_empty = values[0] is None and values.count(None) == len(rows)
        marks.append("NULL" if is_empty else "?")
        if convert and not is_empty:
            values = map({value: convert(value) for value in set(values)}.get if is_hashable else convert, values)
        columns += [] if is_empty else [values]
    text = "".join(chain.from_iterable(zip(text.split("?"), [*marks, ""], strict=True)))
    converted = list(zip(*columns, strict=True))
    if isinstance(statement, Update):
        connection.exec_driver_sql(text, converted)
        return
    # Each run of an insert also reads and writes the table's counter, which costs more than a short row does.
    head, _, row = text.rpartition(" VALUES ")
    for batch in batched(converted, MAX_BOUND // len(columns)):
        connection.exec_driver_sql(f"{head} VALUES {','.join([row] * len(batch))}", tuple(chain.from_iterable(batch)))


@lru_cache(maxsize=8)
def _compiled(statement: Insert | Update, dialect: Dialect, keys: tuple[str, ...]) -> tuple[str, list[_Parameter]]:
    compiled = statement.compile(dialect=dialect, column_keys=list(keys))
    bound = ((name, compiled.binds[name]) for name in compiled.positiontup or ())
    return compiled.string, [
        _Parameter(
            name, it.value, it.type.dialect_impl(dialect).bind_processor(dialect), not isinstance(it.type, JsonText)
        )
        for name, it in bound
    ]


def values_in(
    connection: Connection, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], values: Iterable[Any]
) -> Iterator[list[Iterable[Any]]]:
    """As `rows_in`, but column by column for each batch, which spares an object for each row."""
    dialect = connection.dialect
    for batch in batched(values, MAX_BOUND):
        with connection.execute(query.where(among(column, batch))) as result:
            codes = [description[1] for description in result.cursor.description]
            rows = result.cursor.fetchall()
        if rows:
            types = (it.type.dialect_impl(dialect) for it in query.selected_columns)
            converters = (kind.result_processor(dialect, code) for kind, code in zip(types, codes, strict=True))
            yield [
                map({value: convert(value) for value in set(found)}.get, found) if convert else found
                for convert, found in zip(converters, zip(*rows, strict=True), strict=True)
            ]


def rows_in(
    connection: Connection, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], values: Iterable[Any]
) -> Iterator[Any]:
    """The query's rows with `column` in `values`, however many those are."""
    for batch in batched(values, MAX_BOUND):
        yield from connection.execute(query.where(among(column, batch))).all()


def streamed(connection: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[Any]:
    """Without this, PostgreSQL's driver would hold all rows at once."""
    yield from chain.from_iterable(connection.execute(query.execution_options(yield_per=2000)).partitions())


def among(column: ColumnElement[Any], values: Sequence[Any]) -> ColumnElement[bool]:
    """As `in_`, which looks at each value. Jobs that change together mostly have rows in one run."""
    if isinstance(values[0], int) and max(values) - min(values) + 1 == len(set(values)):
        return column.between(min(values), max(values))
    return column.in_(bindparam(None, values, column.type, expanding=True))
