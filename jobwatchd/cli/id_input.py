"""Job ids from arguments and from standard input, which may be the output of qsub or sbatch."""

import io
import re
import sys
from collections.abc import Iterable, Iterator

from jobwatchd.cli.common import say
from jobwatchd.model.errors import UsageError

_MAX_LINE = 1024 * 1024
_SBATCH = re.compile(
    r"(?:Submitted batch job|salloc: Granted job allocation) (\d+)(?: on cluster (\S+))?", re.IGNORECASE
)
_GRID_ENGINE = re.compile(r'Your job(?:-array)? (\d+)(?:\.[\d:-]+)? \(".*"\) has been submitted\.?')
# A comma between brackets belongs to a list of indices.
_WORD = re.compile(r"(?:\[[\d,:%-]*\]|[^\s,])+")
_LOOKS_LIKE_AN_ID = re.compile(r"(?:[A-Za-z][\w-]*[:.])*\d")
_TITLE = re.compile(r"(?:job[ _-]?)?ids?:?|jobs?:?|#.*|\W*", re.IGNORECASE)


def expand(arguments: Iterable[str]) -> list[str]:
    return [text for argument in arguments for text in (_from_stdin() if argument == "-" else [argument])]


def _from_stdin() -> list[str]:
    stream = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace")
    try:
        ids = list(ids_in(iter(lambda: stream.readline(_MAX_LINE + 1), "")))
    finally:
        stream.detach()
    if not ids:
        raise UsageError("standard input holds no job id; did the submission fail?")
    return ids


def split_ids(text: str) -> list[str]:
    return [word for found in _WORD.findall(text) if (word := found.strip("\"';"))]


def ids_in(lines: Iterable[str]) -> Iterator[str]:
    """A sentence, such as a site's banner, is skipped with a note. A lone word must be an id."""
    for line in lines:
        if len(line) > _MAX_LINE:
            raise UsageError("a line of standard input is limited to 1 MiB")
        if "\0" in line:
            raise UsageError("standard input is not UTF-8 text; save it as UTF-8")
        line = line.strip()
        words = split_ids(line)
        if submitted := _SBATCH.fullmatch(line):
            yield ";".join(filter(None, submitted.groups()))
        elif submitted := _GRID_ENGINE.fullmatch(line):
            yield submitted[1]
        elif _TITLE.fullmatch(line):
            continue
        elif len(words) == 1 or all(map(_LOOKS_LIKE_AN_ID.match, words)):
            yield from words
        else:
            say(f"skipped a line that is not a job id: {line[:80]}")
