"""Durations and sizes, as people and schedulers write them."""

import math
import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([smhdw]?)\s*", re.ASCII)
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_MAX_DURATION = timedelta(days=36500)
_CLOCK = re.compile(r"(?:(\d{1,6})[-:](?=\d+:\d+:))?(?:(?:(\d{1,9}):)?(\d{1,9}):)?(\d{1,12}(?:\.\d+)?)", re.ASCII)
_USUAL_CLOCK = re.compile(r"(\d{1,9}):(\d\d):(\d\d)", re.ASCII)  # in half the time
_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?)\s*([kmgtp]?)(i?b|w)?", re.ASCII)
_MAX_BYTES = 2**63 - 1


def parse_duration(value: str | float | timedelta) -> timedelta:
    """Seconds, or text such as `90s`, `5m` or `1h30m`."""
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().lower()
    parts = _DURATION_PART.findall(text)
    if not parts or _DURATION_PART.sub("", text) or (len(parts) > 1 and not all(unit for _, unit in parts)):
        raise ValueError(f"{str(value)[:40]!r} is not a duration: give seconds, or text such as 90s, 5m, 1h or 7d")
    seconds = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)
    if seconds > _MAX_DURATION.total_seconds():
        raise ValueError("a duration is limited to 100 years")
    return timedelta(seconds=seconds)


def parse_moment(value: str | float | timedelta | date, now: datetime) -> datetime:
    """An age, or a date or time, which is local unless it has a zone."""
    try:
        if isinstance(value, date) or (isinstance(value, str) and "-" in value):
            return datetime.fromisoformat(str(value).strip()).astimezone(UTC)
        return now - parse_duration(value)
    except (ValueError, OverflowError):
        raise ValueError(f"{str(value)[:40]!r} is neither an age such as 7d nor a date such as 2027-01-31") from None


@lru_cache(maxsize=4096)
def clock_seconds(text: str | None) -> int | None:
    """Read `SS`, `MM:SS`, `HH:MM:SS`, `D:HH:MM:SS` or `D-HH:MM:SS`. Anything else, such as UNLIMITED, is None."""
    if text and (usual := _USUAL_CLOCK.fullmatch(text)):
        return int(usual[1]) * 3600 + int(usual[2]) * 60 + int(usual[3])
    match = _CLOCK.fullmatch(text) if text else None
    if match is None:
        return None
    days, hours, minutes, seconds = match.groups("0")
    return int(days) * 86400 + int(hours) * 3600 + int(minutes) * 60 + round(float(seconds))


@lru_cache(maxsize=4096)
def size_bytes(text: str | None) -> int | None:
    """Read `8056kb`, `1.5G` or `4GiB`; all units are powers of 1024, and PBS's `w` is an 8-byte word."""
    match = _SIZE.fullmatch(text.lower()) if text else None
    if match is None:
        return None
    size = int(float(match[1]) * 1024 ** " kmgtp".index(match[2] or " ") * (8 if match[3] == "w" else 1))
    return size if size <= _MAX_BYTES else None


def parse_time_limit(value: str | float | timedelta) -> int:
    """Seconds, from a duration or from `[D-]HH:MM:SS`."""
    seconds = (isinstance(value, str) and clock_seconds(value.strip())) or parse_duration(value).total_seconds()
    if seconds <= 0:
        raise ValueError("a time limit must be above 0")
    return math.ceil(seconds)


def parse_memory(value: str | int) -> int:
    """Text needs a unit: for a bare number Slurm takes megabytes, and PBS bytes."""
    size = value if isinstance(value, int) else None if value.strip()[-1:].isdigit() else size_bytes(value.strip())
    if not size or size < 0:
        raise ValueError(f"{str(value)[:40]!r} is not a size with a unit, such as 500M or 4G")
    return size


def format_duration(seconds: float) -> str:
    """The two largest units, such as `1h 05m`."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d {hour:02}h"
    if hours:
        return f"{hours}h {minute:02}m"
    return f"{minutes}m {second:02}s" if minutes else f"{second}s"


def format_size(size: float) -> str:
    power = min((max(int(size), 1).bit_length() - 1) // 10, 4)
    return f"{size / 1024**power:.1f}".removesuffix(".0") + " " + ("B", "KiB", "MiB", "GiB", "TiB")[power]
