"""A figure beside its target."""

import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple


class Result(NamedTuple):
    work: str
    figure: float
    target: float | None  # the most that is allowed
    note: str = ""

    @property
    def met(self) -> bool:
        return self.target is None or self.figure <= self.target

    def row(self) -> str:
        target = ("" if self.target is None else _short(self.target)) + ("" if self.met else ", **missed**")
        return f"| {self.work} | {_short(self.figure)} | {target} | {self.note} |"


def _short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def wall_s(*commands: Sequence[str]) -> list[float]:
    """The best of 9 runs of Python with each of these argument lists, taken in turns."""
    best = [float("inf")] * len(commands)
    for _ in range(9):
        for index, arguments in enumerate(commands):
            began = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
            best[index] = min(best[index], time.perf_counter() - began)
    return best
