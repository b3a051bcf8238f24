"""A server prints its records in a few layouts. A pattern made for one reads a record in a third of the time."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

# Compiling a pattern costs as much as it saves on this many records.
COMMON = 200
_LONGEST_NAMES = 4096
_MOST_LENGTHS, _MOST_OF_ONE_LENGTH, _MOST_COUNTED = 32, 4, 1000


class _Layout(NamedTuple):
    blank: dict[str, str]  # a copy is filled sooner than a new dict, which has to grow
    pattern: re.Pattern[str]


class Layouts:
    """Only a cache, so threads can share it."""

    def __init__(self) -> None:
        self._by_lines: dict[int, tuple[_Layout, ...]] = {}
        self._counts = Counter[int]()

    def read(self, record: str) -> dict[str, str] | None:
        """None unless each line after the first is the attribute that a known layout has there."""
        for blank, pattern in self._by_lines.get(record.count("\n"), ()):
            if match := pattern.fullmatch(record):
                attributes = blank.copy()
                attributes.update(zip(blank, match.groups(), strict=True))
                return attributes
        return None

    def note(self, record: str, names: Sequence[str]) -> None:
        """Of a record that had to be read the long way."""
        if len(self._counts) > _MOST_COUNTED or len(self._by_lines) > _MOST_LENGTHS:
            self._counts, self._by_lines = Counter(), {}
        text = " ".join(names)
        self._counts[hash(text)] += 1
        if self._counts[hash(text)] % COMMON or len(text) > _LONGEST_NAMES:
            return
        pattern = re.compile(".*+" + "".join(f"\n    {re.escape(name)} = (.*+)" for name in names) + "\n*+")
        if pattern.fullmatch(record):
            lines, layout = record.count("\n"), _Layout(dict.fromkeys(names, ""), pattern)
            self._by_lines[lines] = (layout, *self._by_lines.get(lines, ()))[:_MOST_OF_ONE_LENGTH]
