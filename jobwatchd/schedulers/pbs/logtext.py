"""The time stamps and `key=value` lists of PBS's logs."""

import re
from datetime import datetime, tzinfo
from functools import lru_cache

from jobwatchd.schedulers.text import Unreadable, in_zone

STAMP = r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d"

_NEXT_FIELD = re.compile(r" +(?=[A-Za-z_][\w.]*=)")
# The server writes these before any text of the user's, and the outcome after it.
_LEADING_KEYS = ("user", "group")


@lru_cache(maxsize=4096)
def read_stamp(text: str, zone: tzinfo | None) -> datetime:
    try:
        return in_zone(datetime.fromisoformat(f"{text[6:10]}-{text[:2]}-{text[3:5]} {text[11:19]}"), zone)
    except (ValueError, OverflowError):
        raise Unreadable("its time stamp is not a date") from None


def parse_fields(text: str) -> dict[str, str]:
    """Values are not escaped: they may hold spaces, `=` and quotes, with or without quotes around them."""
    pieces = _NEXT_FIELD.split(text.strip())
    if '="' in text or "='" in text:
        pieces = _rejoin_quoted(pieces)
    pairs = [piece.partition("=")[::2] for piece in pieces if "=" in piece]
    return dict(pairs) | {key: value for key, value in reversed(pairs[:2]) if key in _LEADING_KEYS}


def _rejoin_quoted(pieces: list[str]) -> list[str]:
    last_closing = {quote: max((i for i, p in enumerate(pieces) if p.endswith(quote)), default=-1) for quote in "\"'"}
    joined, position = [], 0
    while position < len(pieces):
        key, equals, value = pieces[position].partition("=")
        quote, end = value[:1], position
        if quote in last_closing and not value[1:].endswith(quote) and position < last_closing[quote]:
            end = next(i for i in range(position + 1, len(pieces)) if pieces[i].endswith(quote))
            value = " ".join([value, *pieces[position + 1 : end + 1]])
        if quote in last_closing and value[1:].endswith(quote):
            value = value[1:-1]
        joined.append(key + equals + value)
        position = end + 1
    return joined
