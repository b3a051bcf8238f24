"""One statement for thousands of rows."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

from sqlalchemy import Connection, Insert, Update

from jobwatchd.store.types import JsonText


def execute_many(connection: Connection, statement: Insert | Update, rows: Sequence[Mapping[str, Any]]) -> None:
    """As `connection.execute`, at a third of the cost on SQLite: values are converted by column, and each only once."""
    dialect = connection.dialect
    if not dialect.positional or len(rows) < 50:
        if rows:
            connection.execute(statement, rows)
        return
    compiled = statement.compile(dialect=dialect, column_keys=list(rows[0]))
    columns: list[Any] = []
    for name in compiled.positiontup or ():
        parameter = compiled.binds[name]
        values = [row[name] for row in rows] if name in rows[0] else list(repeat(parameter.value, len(rows)))
        if convert := parameter.type.dialect_impl(dialect).bind_processor(dialect):
            if isinstance(parameter.type, JsonText):
                values = list(map(convert, values))
            else:
                values = list(map({value: convert(value) for value in set(values)}.get, values))
        columns.append(values)
    connection.exec_driver_sql(compiled.string, list(zip(*columns, strict=True)))
