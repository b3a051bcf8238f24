"""A `[hooks.NAME]` section."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import field_validator

from jobwatchd.config.values import Duration, Interval, Keyword, OneOrMany, Section
from jobwatchd.model.states import ENDED, State

Words = Annotated[tuple[str, ...], OneOrMany]


class HookConfig(Section):
    command: str | tuple[str, ...]
    on: Annotated[frozenset[Annotated[State, Keyword]], OneOrMany] = ENDED
    clusters: Words | None = None
    owners: Words | None = None
    tags: Words | None = None
    names: Words | None = None
    per: Annotated[Literal["job", "task"], Keyword] = "job"
    timeout: Interval = timedelta(seconds=60)
    retry_for: Duration = timedelta(hours=24)

    @field_validator("command", mode="before")
    @classmethod
    def _command(cls, value: Any) -> Any:
        words = value if isinstance(value, list | tuple) else [value]
        if not words or not all(isinstance(word, str) and "\0" not in word for word in words) or not words[0].strip():
            raise ValueError("must be a command line for sh, or a list of a program and its arguments")
        return value

    @property
    def target(self) -> str:
        """Only the program: its arguments may hold secrets."""
        return "sh" if isinstance(self.command, str) else self.command[0]
