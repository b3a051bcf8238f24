"""A local job's folder, through which its wrapper and jobwatchd talk."""

import json
import os
from pathlib import Path
from typing import Any

VARIABLE_PREFIX = "JOBWATCHD_FOR_JOB_"


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.script = path / "script"  # a copy, removed when the job ends
        self.request = path / "request.json"  # written once, by submit
        self.progress = path / "progress.json"  # which processes to look for
        self.status = path / "status.json"  # how it ended
        self.hold = path / "hold"
        self.cancel = path / "cancel"


def write(path: Path, values: dict[str, Any]) -> None:
    """A reader sees all of it or none, even after a power cut."""
    draft = path.with_suffix(".new")
    with draft.open("w") as file:
        json.dump(values, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read(path: Path) -> dict[str, Any] | None:
    try:
        values: dict[str, Any] = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    return values
