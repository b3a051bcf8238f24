"""The `[metrics]` section."""

from typing import Annotated

from pydantic import Field, StrictInt

from jobwatchd.config.values import LocalPath, Section


class MetricsConfig(Section):
    textfile: LocalPath | None = None
    port: Annotated[StrictInt, Field(ge=1, le=65535)] | None = None
    address: Annotated[str, Field(pattern=r"^[\w.:%-]+$")] = "127.0.0.1"
