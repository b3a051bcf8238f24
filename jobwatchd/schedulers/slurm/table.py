"""Running squeue and sacct, and splitting their rows. Names and paths are printed unescaped, line breaks and all."""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence

from jobwatchd.schedulers.runner import MAX_RECORD, Command, Outage, Reply, Runner
from jobwatchd.schedulers.text import split_records

# No job can imitate a delimiter that it cannot know.
DELIMITER = f"|{secrets.token_hex(5)}|"
# One argument is limited to 128 KiB.
IDS_PER_CALL = 5000

# Long index lists are cut short unless SLURM_BITSTR_LEN is 0.
_ENV = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}
# These hide jobs without a word, even ones asked for by id.
_UNSET = ("SQUEUE_", "SACCT_")
_ERROR = re.compile(r"error(?!: Invalid user)", re.IGNORECASE)


class Table:
    """The rows of one reply, each as text. The first and the last column must not be free text."""

    def __init__(self, runner: Runner, argv: Sequence[str], columns: int) -> None:
        self.reply, chunks = runner.stream(Command(argv, env=_ENV, unset=_UNSET))
        self._rows = self._split(chunks, columns)
        self._has_heading = self._has_stray_text = self._cut_off = False

    def __iter__(self) -> Iterator[str]:
        return self._rows

    def require_whole(self) -> None:
        """Call after the last row. squeue can time out and still exit with 0."""
        reply: Reply = self.reply
        if reply.returncode or _ERROR.search(reply.stderr):
            raise Outage(reply.complaint())
        if self._cut_off:
            raise Outage(f"{reply.program}'s reply was cut off")
        if self._has_stray_text and not self._has_heading:
            raise Outage(f"{reply.program} printed something other than its table")

    def _split(self, chunks: Iterable[str], columns: int) -> Iterator[str]:
        lines = split_records(chunks, "\n")
        parts: list[str] = []
        delimiters = size = 0
        line = next(lines)
        for following in lines:
            count = line.count(DELIMITER)
            if count or parts:
                delimiters, size = delimiters + count, size + len(line)
                if size <= 2 * MAX_RECORD:
                    parts.append(line)
                if delimiters >= columns - 1:
                    row = "\n".join(parts)
                    parts, delimiters, size = [], 0, 0
                    if row[:5].lower() == "jobid":
                        self._has_heading = True
                    else:
                        yield row
            elif line.strip() and not line.startswith("CLUSTER:"):
                self._has_stray_text = True
            line = following
        self._cut_off = bool(parts or line)
