"""What to submit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class JobSpec:
    script: str | Path
    args: Sequence[str] = ()
    name: str | None = None
