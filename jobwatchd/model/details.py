"""A scheduler's record as the JSON text that is stored."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from pydantic_core import to_json


class PackedDetails(Mapping[str, Any]):
    """A poll holds thousands of records until it writes them, and as dicts they do not fit the processor's cache."""

    def __init__(self, details: Mapping[str, Any]) -> None:
        self.text = to_json(details, fallback=dict).decode()

    @cached_property
    def _unpacked(self) -> dict[str, Any]:
        return dict(json.loads(self.text))

    def __getitem__(self, key: str) -> Any:
        return self._unpacked[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._unpacked)

    def __len__(self) -> int:
        return len(self._unpacked)
