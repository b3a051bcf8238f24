"""Column types that store what people expect to find when they query."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from pydantic_core import to_json
from sqlalchemy import DateTime, Dialect, Text, TypeDecorator

from jobwatchd.model.details import PackedDetails
from jobwatchd.store.formats import time_from


class UtcTime(TypeDecorator[datetime]):
    """SQLAlchemy would drop an offset without converting it."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None

    def bind_processor(self, dialect: Dialect) -> Callable[[datetime | None], Any] | None:
        return _to_text if dialect.name == "sqlite" else super().bind_processor(dialect)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], datetime | None] | None:
        """SQLite's text is read in one step, as a large poll reads a million times."""
        return _from_text if dialect.name == "sqlite" else super().result_processor(dialect, coltype)


def _to_text(value: datetime | None) -> str | None:
    """The same text as SQLAlchemy's, in half the time."""
    return value.astimezone(UTC).isoformat(" ", "microseconds").removesuffix("+00:00") if value else None


def _from_text(text: str | None) -> datetime | None:
    return time_from(text) if text else None


class Word(TypeDecorator[StrEnum]):
    """An enum's lower-case value, as plain text."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: type[StrEnum]) -> None:
        super().__init__()
        self.kind = kind

    def process_bind_param(self, value: StrEnum | None, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], StrEnum | None]:
        members: dict[str | None, StrEnum | None] = {member.value: member for member in self.kind}
        return (members | {None: None}).__getitem__


class JsonText(TypeDecorator[Any]):
    """None is NULL, not the text `null`."""

    impl = Text
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], str | None]:
        return _to_json

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


def _to_json(value: Any) -> str | None:
    if type(value) is PackedDetails:
        return value.text
    return None if value is None else to_json(value).decode()
