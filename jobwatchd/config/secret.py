"""A value that must appear in no log, error or table."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from jobwatchd.config.values import anchored
from jobwatchd.model.errors import ConfigError

_MAX_BYTES = 64 * 1024


@dataclass(frozen=True)
class Secret:
    """A file or a variable is read only by whoever delivers, so others can share the configuration."""

    inline: str | None = field(default=None, repr=False)
    file: Path | None = None
    env: str | None = None

    @property
    def origin(self) -> str:
        return str(self.file) if self.file else f"${self.env}"

    def reveal(self) -> str:
        value = self.inline or os.environ.get(self.env or "", "")
        if self.file:
            try:
                with self.file.open(encoding="utf-8-sig", errors="replace") as file:
                    value = file.read(_MAX_BYTES)
            except OSError as error:
                raise ConfigError(f"cannot read {self.file}: {error.strerror}") from None
        if not value.strip():
            raise ConfigError(f"{self.origin} is empty or not set")
        return value.strip()


def _secret(value: Any, info: ValidationInfo) -> Secret:
    match value:
        case str() if value.strip():
            return Secret(inline=value.strip())
        case {"file": str(path), **rest} if not rest:
            return Secret(file=anchored(path, info))
        case {"env": str(name), **rest} if name and not rest:
            return Secret(env=name)
    raise ValueError('must be text, {file = "PATH"} or {env = "NAME"}')


SecretValue = Annotated[Secret, PlainValidator(_secret)]
