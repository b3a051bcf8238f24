"""The text of `qstat -f`, wide or wrapped.

With -w, a value can start a line in one way only: PBS Pro prints the byte 0xCA as ^ and a line break. So a line that
does not follow a ^ is qstat's own. In wrapped text a value can hold any lines, but cannot take the true ones away.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from jobwatchd.runner import MAX_RECORD
from jobwatchd.schedulers.pbs.attributes import PRIVATE, work_dir_in
from jobwatchd.schedulers.pbs.layouts import Layouts
from jobwatchd.schedulers.text import Unreadable, split_records, within_limit

HEADER = "Job Id: "

_MOST_LINES = 20_000
_LONGEST_DECODED = 32 * 1024
_ATTRIBUTE = re.compile(r"\n    ([\w.-]++) = (.*+)", re.ASCII)
# A path often ends in ^array_index^. These follow one, and are let through, as they can hold no text.
_AFTER_A_PATH = r"    (?:Priority = -?\d+|Hold_Types = [a-z]{1,4}|exec_host = [\w.+*/-]+|array = True)$"
_SUSPECT_LINE = re.compile(rf"\n(?<=\^\n)(?!{_AFTER_A_PATH}).*+", re.ASCII | re.MULTILINE)
# A byte above 127 is printed as ^ and that byte plus 64. NUL stands for the line break that 0xCA gives.
_ESCAPED_CHARACTER = re.compile(r"\^[\0\x02-4](?:\^[\udcc0-\udcff]){1,3}")

_VARIABLES = "\n    Variable_List = "
_COMMAND_LINE = re.compile(rf"\n    (?:{'|'.join(sorted(PRIVATE - {'Variable_List'}))}) = ")
# These say which job it is and how it ended, so two values mean that neither is known.
_DECISIVE = ("ctime", "substate", "run_count", "Exit_status", "exit_status")
# What may be believed of lines that could be part of a command line: the server's own names, with no free text.
_PLAIN_VALUE = re.compile(r"(?:\w{3} \w{3} )?[\d :,.%-]*|True|False|\d+\[\]\S*|(?:[A-Z][a-z]+:\d+ ?)+", re.ASCII)
_PLAIN_KEY = re.compile(
    r"(?:job_)?array\w*|\w+_time|etime|history_timestamp|(?:run|start)_count|total_runtime|Walltime\.Remaining"
    r"|fault_tolerant|job_radix|max_run_subjobs|Stageout_status"
)
_ALWAYS_LAST = ("project", "Submit_Host", "submit_host", "init_work_dir")

_layouts = Layouts()


def pieces(chunks: Iterable[str]) -> Iterator[str]:
    """The text before the first header, and then what follows each. In wide text these are the records."""
    parts: list[str] = []
    size = 0
    for piece in split_records(chain(["\n"], chunks), "\n" + HEADER):
        if not parts and not piece.endswith("^"):
            yield piece
            continue
        if size <= MAX_RECORD:
            parts.append(piece)
            size += len(piece) + len(HEADER)
        if not piece.endswith("^"):
            yield f"\n{HEADER}".join(parts)
            parts, size = [], 0
    if parts:
        yield f"\n{HEADER}".join(parts)


def wide_records(chunks: Iterable[str]) -> Iterator[str]:
    """Each record starts with the job's id. Text before the first, such as a banner, is dropped."""
    records = pieces(chunks)
    next(records)
    yield from records


def unwrapped(piece: str) -> str:
    return piece.replace("\n\t", "")


def wrapped_records(chunks: Iterable[str]) -> Iterator[str]:
    """For saved text, where nobody can be asked whether a block that looks like a whole job is one."""
    held: list[str] = []
    size = 0
    for piece in map(unwrapped, wide_records(chunks)):
        if held and "\n    Job_Owner = " in piece and "\n    queue = " in piece:
            yield "\n".join(held)
            held, size = [], 0
        if size <= MAX_RECORD:
            held.append(piece)
            size += len(piece) + 1
    if held:
        yield "\n".join(held)


def parse_wide(record: str) -> tuple[str, dict[str, str]]:
    """The full id and the attributes, less the private ones, of a record that is known to be wide."""
    has_suspect_lines = "^" in within_limit(record) and "^\n" in record
    attributes = None if has_suspect_lines else _layouts.read(record)
    if attributes is None:
        attributes = dict(_pairs(record))
        if not has_suspect_lines:
            _layouts.note(record, list(attributes))
    return _finish(record, attributes, attributes.get("Variable_List", ""))


def parse_record(record: str) -> tuple[str, dict[str, str]]:
    """The same, of a record whose values may hold lines of their own."""
    public, variables, doubtful, is_entangled = _sections(within_limit(record))
    found, late = _pairs(public), _pairs(doubtful)
    attributes = dict(reversed(found))
    attributes |= {key: value for key, value in late if key not in attributes and _is_plain(key, value)}
    # The outcome comes before the command line.
    for key in _DECISIVE:
        values = {value for name, value in (found + late if is_entangled else found) if name == key}
        attributes.pop(key, None)
        if values:
            attributes[key] = values.pop() if len(values) == 1 else "?"
    # Only a job that a dependency removed has no true status to contradict a false one.
    is_misplaced = is_entangled or (variables and "\n    Exit_status = " in record[: record.find(_VARIABLES)])
    if is_misplaced and attributes.get("Exit_status") == "0" and "\n    depend = " in record:
        attributes["Exit_status"] = "?"
    return _finish(record, attributes, variables)


def _sections(record: str) -> tuple[str, str, str, bool]:
    """The text that holds nothing private, the variables, the text that may, and whether that has the outcome too."""
    start = record.find(_VARIABLES)
    command = _COMMAND_LINE.search(record, max(start, 0))
    stop = command.start() if command else len(record)
    if start < 0:
        return record[:stop], "", record[stop:], False
    # The server appends its own variables last, so the list does not end before the last that looks like one.
    last = max(start + 1, record.rfind("PBS_O_HOST="), record.rfind("PBS_O_QUEUE="))
    end = f"{record}\n".find("\n", last)
    if last > stop or record.count(_VARIABLES) > 1:
        return record[:start], record[start + len(_VARIABLES) : stop], record[start:], True
    return record[:start] + record[end:stop], record[start + len(_VARIABLES) : end], record[stop:], False


def _pairs(text: str) -> list[tuple[str, str]]:
    if "^\n" in text:
        text = _SUSPECT_LINE.sub("", text.replace("^\n^", "^\0^"))
    if len(text) > _MOST_LINES and text.count("\n    ") > _MOST_LINES:
        raise Unreadable(f"a record is limited to {_MOST_LINES} attributes")
    return _ATTRIBUTE.findall(text)


def _is_plain(key: str, value: str) -> bool:
    return key in _ALWAYS_LAST or bool(_PLAIN_KEY.fullmatch(key) and _PLAIN_VALUE.fullmatch(value))


def _finish(record: str, attributes: dict[str, str], variables: str) -> tuple[str, dict[str, str]]:
    if "job_state" not in attributes:
        raise Unreadable("it has no job_state")
    for key in PRIVATE:
        attributes.pop(key, None)
    if "^" in record or not record.isascii():
        attributes = {key: decoded(value) for key, value in attributes.items()}
    start = f",{variables}".find(",PBS_O_WORKDIR=")
    if start >= 0 and (work_dir := work_dir_in(decoded(variables[start : start + _LONGEST_DECODED]))):
        attributes.setdefault("init_work_dir", work_dir)
    return record[: record.find("\n")].strip(), attributes


def decoded(value: str) -> str:
    """Bytes that were not UTF-8 come as surrogates, and none is left."""
    if value.isascii() and "^" not in value:
        return value
    text = _ESCAPED_CHARACTER.sub(_character, value[:_LONGEST_DECODED].replace("^\n^", "^\0^"))
    return text.replace("\0", "").encode(errors="surrogateescape").decode(errors="replace")


def _character(escaped: re.Match[str]) -> str:
    printed = escaped[0][1::2].replace("\0", "\n").encode(errors="surrogateescape")
    with suppress(UnicodeDecodeError):
        return bytes((byte - 64) % 256 for byte in printed).decode()
    return escaped[0]
