"""A `[hooks.NAME]` section."""

from datetime import timedelta
from typing import Annotated, Literal

from jobwatchd.config.values import CommandLine, Duration, Interval, Keyword, OneOrMany, Section
from jobwatchd.model.states import ENDED, State

Words = Annotated[tuple[str, ...], OneOrMany]


class HookConfig(Section):
    command: CommandLine
    on: Annotated[frozenset[Annotated[State, Keyword]], OneOrMany] = ENDED
    clusters: Words | None = None
    owners: Words | None = None
    tags: Words | None = None
    names: Words | None = None
    per: Annotated[Literal["job", "task"], Keyword] = "job"
    timeout: Interval = timedelta(seconds=60)
    retry_for: Duration = timedelta(hours=24)

    @property
    def target(self) -> str:
        """Only the program: its arguments may hold secrets."""
        return "sh" if isinstance(self.command, str) else self.command[0]
