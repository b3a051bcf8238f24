"""The text of `qstat -f`, wide or wrapped. Values are not escaped, so a job can imitate attributes or another job."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from jobwatchd.schedulers.pbs.attributes import PRIVATE, work_dir_in
from jobwatchd.schedulers.runner import MAX_RECORD
from jobwatchd.schedulers.text import Unreadable, split_records, within_limit

HEADER = "Job Id: "

_ATTRIBUTE = re.compile(r"\n    ([\w.-]++) = (.*+)", re.ASCII)
# PBS Pro prints the byte 0xCA as ^ and a real line break, even with -w.
_FALSE_LINES = re.compile(r"\^(?<!\^array_index\^)(?:\n.*\^)*\n.*")
# The server appends its own variables last, so a line break before them lies inside the list.
# The command line, which follows the outcome, can name them too.
_VARIABLES = re.compile(
    rf"\n    Variable_List = ((?:(?s:.*)\n(?!    (?:{'|'.join(sorted(PRIVATE))}) = ).*PBS_O_(?:HOST|QUEUE)=)?.*)"
)
_COMMAND_LINE = re.compile(r"\n    (?:Submit_arguments|submit_args) = ")
_OUTCOME_KEYS = ("Exit_status", "exit_status", "substate", "run_count")


def wide_records(chunks: Iterable[str]) -> Iterator[str]:
    """Each record starts with the job's id. Text before the first, such as a banner, is dropped."""
    records = split_records(chain(["\n"], chunks), "\n" + HEADER)
    next(records)
    for record in records:
        yield _FALSE_LINES.sub("^", record) if "^" in record else record


def wrapped_records(chunks: Iterable[str]) -> Iterator[str]:
    held = ""
    for piece in wide_records(chunks):
        piece = piece.replace("\n\t", "")
        if held and ("\n    Job_Owner = " not in piece or "\n    queue = " not in piece):
            held = (held + "\n" + piece)[: MAX_RECORD + 1]  # no job, but a value of the one before
        else:
            if held:
                yield held
            held = piece
    if held:
        yield held


def parse_record(record: str) -> tuple[str, dict[str, str]]:
    """The full id and the attributes, less the private ones."""
    full_id = within_limit(record).partition("\n")[0].strip()
    work_dir = None
    if variables := _VARIABLES.search(record):
        work_dir = work_dir_in(variables[1])
        record = record[: variables.start()] + record[variables.end() :]
    pairs = _ATTRIBUTE.findall(record)
    attributes = dict(pairs)
    if len(attributes) < len(pairs):
        attributes = _without_imitations(record)
    if "job_state" not in attributes:
        raise Unreadable("it has no job_state")
    for key in PRIVATE:
        attributes.pop(key, None)
    if work_dir:
        attributes.setdefault("init_work_dir", work_dir)
    return full_id, attributes


def _without_imitations(record: str) -> dict[str, str]:
    """The first value counts. But the account comes before the outcome, so two outcomes there mean neither is known."""
    attributes = dict(reversed(_ATTRIBUTE.findall(record)))
    for key, value in _ATTRIBUTE.findall(_COMMAND_LINE.split(record, maxsplit=1)[0]):
        if key in _OUTCOME_KEYS and attributes[key] != value:
            attributes[key] = "?"
    return attributes
