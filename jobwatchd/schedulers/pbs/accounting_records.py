"""The records of an accounting log: `date time;TYPE;id;key=value ...`."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from io import BufferedIOBase
from typing import NamedTuple

from jobwatchd.schedulers.pbs.joblog import Event, Kind
from jobwatchd.schedulers.pbs.logtext import STAMP, parse_fields, read_stamp
from jobwatchd.schedulers.runner import MAX_RECORD
from jobwatchd.schedulers.text import Unreadable, within_limit

RECORD_START = re.compile(rf"\s*({STAMP})(?:\.\d+)?;(\w);([^;\n]*);")

# Reservations have records too, with a letter in front of their number.
_JOB_ID = re.compile(r"[0-9]{1,18}(?:\[[0-9]{0,9}\])?(?:[.@]|\Z)")
_KINDS = {"Q": Kind.QUEUED, "S": Kind.STARTED, "E": Kind.EXITED, "R": Kind.REQUEUED}
# PBS Pro writes the account between quotes, line breaks and all.
_ACCOUNT = ' account="'
_CLOSING_QUOTE = re.compile(r'"(?: [A-Za-z_][\w.]*=|\s*$)')


class Record(NamedTuple):
    text: str
    line: int  # counted from where the reading began
    end: int  # the bytes read up to its end
    whole: bool  # the server has finished writing it


def read_records(file: BufferedIOBase) -> Iterator[Record]:
    held: Record | None = None  # one whose account goes on in the next line
    end = number = 0
    while data := file.readline(MAX_RECORD + 2):
        number += 1
        end += len(data)
        text, whole = data.decode("utf-8", "replace").replace("\0", "").removeprefix("\ufeff"), data.endswith(b"\n")
        while not whole and (data := file.readline(MAX_RECORD)):
            end, whole = end + len(data), data.endswith(b"\n")
        record = Record(text, number, end, whole)
        if held and not RECORD_START.match(text) and len(held.text) < 65536:
            record = Record(held.text + text, held.line, end, whole)
        elif held:
            yield held
        account = record.text.find(_ACCOUNT)
        held = record if account >= 0 and not _CLOSING_QUOTE.search(record.text, account + len(_ACCOUNT)) else None
        if held is None:
            yield record
    if held:
        yield held._replace(whole=False)


def parse(text: str, zone: tzinfo | None) -> tuple[str, Event] | None:
    """The job's full id and what happened to it. None for the types that decide nothing, such as licences."""
    match = RECORD_START.match(within_limit(text))
    if match is None:
        raise Unreadable("it is not an accounting record")
    stamp, letter, full_id = match.groups()
    if letter not in "QSERDA" or not _JOB_ID.match(full_id):
        return None
    at, rest = read_stamp(stamp, zone), text[match.end() :].strip()
    if letter == "D" and rest.startswith("requestor="):
        return full_id, Event(Kind.DELETED, at, text=parse_fields(rest)["requestor"])
    if letter in "DA":
        # Torque's A has no text; newer releases of PBS Pro list the job's attributes.
        listed = rest.startswith("user=")
        return full_id, Event(Kind.ABORTED, at, parse_fields(rest) if listed else {}, "" if listed else rest[:500])
    return full_id, Event(_KINDS[letter], at, parse_fields(rest))
