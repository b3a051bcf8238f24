"""Jobs from files: accounting logs, and saved output of `qstat -f` or Torque's `qstat -x`."""

import gzip
import io
import re
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import BinaryIO, cast

from jobwatchd.model.errors import UsageError
from jobwatchd.model.observation import Observation
from jobwatchd.model.states import State
from jobwatchd.schedulers.pbs import accounting_records, pbspro_record, qstat_text, statuses, torque_record
from jobwatchd.schedulers.pbs.ids import is_array, parse_id, short_id
from jobwatchd.schedulers.pbs.joblog import JobLog
from jobwatchd.schedulers.text import Unreadable, split_records

Watch = Callable[[BinaryIO], BinaryIO]  # may wrap a file, to show progress

_HEAD_BYTES = 64 * 1024
_FIRST_RECORD = re.compile(
    r"^\ufeff?[ \t]*(?:(\d\d/\d\d)/(\d{4})( [\d:]+)[.\d]*;\w;|(Job Id: ))|(<Data>)", re.MULTILINE
)
# An ended job is held back this long, in the log's time, because a rerun or the status after a delete may follow.
_HOLD_FOR = timedelta(hours=1)
_MAX_HELD = 2000


@dataclass
class SavedFiles:
    """Reads any number of files as one history."""

    scheduler: str
    zone: tzinfo | None
    on_unreadable: Callable[[str, str], None]  # where, and why
    watch: Watch = lambda file: file

    def __post_init__(self) -> None:
        self._verdicts = statuses.TORQUE if self.scheduler == "torque" else statuses.PBSPRO
        self._interpret = torque_record.interpret if self.scheduler == "torque" else pbspro_record.interpret
        self._open: dict[str, JobLog] = {}
        self._ended: OrderedDict[str, tuple[datetime, JobLog]] = OrderedDict()

    def read(self, paths: Sequence[Path]) -> Iterator[Observation]:
        """Checks every file before it yields a job. A job spans daily logs, so those are read in the order of time."""
        with ExitStack() as pipes:
            files = sorted((_File(path, pipes) for path in paths), key=lambda file: file.first_time)
            for file in files:
                try:
                    with file.open(self.watch) as stream:
                        yield from self._log(file, stream) if file.form == "log" else self._listing(file, stream)
                except (OSError, EOFError, zlib.error) as error:
                    self.on_unreadable(str(file.path), f"the rest cannot be read: {error}")
        yield from self._observe([*(log for _, log in self._ended.values()), *self._open.values()])

    def _log(self, file: "_File", stream: io.BufferedIOBase) -> Iterator[Observation]:
        for record in accounting_records.read_records(stream):
            if not record.text.strip():
                continue
            try:
                parsed = accounting_records.parse(record.text, self.zone)
                # A line that is still being written could give half an exit status.
                if parsed and not record.whole and "resources_used" not in record.text and ";E;" in record.text[:30]:
                    raise Unreadable("it is cut off")
                if parsed and not parse_id(parsed[0]):
                    raise Unreadable("its job id is malformed")
            except Unreadable as error:
                self.on_unreadable(f"{file.path}:{record.line}", str(error))
                continue
            if parsed:
                full_id, event = parsed
                job_id = short_id(full_id)
                log = self._open.pop(job_id, None) or self._ended.pop(job_id, (None, None))[1]
                if log and log.is_another_job(event):
                    yield from self._observe([log])
                    log = None
                log = log or JobLog(full_id)
                log.add(event)
                if log.exit or log.delete:
                    self._ended[job_id] = event.at, log
                    yield from self._observe(self._settled(event.at))
                else:
                    self._open[job_id] = log

    def _settled(self, present: datetime) -> Iterator[JobLog]:
        while len(self._ended) > _MAX_HELD or present - next(iter(self._ended.values()))[0] > _HOLD_FOR:
            yield self._ended.popitem(last=False)[1][1]

    def _observe(self, logs: Iterable[JobLog]) -> Iterator[Observation]:
        for log in logs:
            try:
                seen = log.observation("accounting", self._verdicts)
            except Unreadable as error:
                self.on_unreadable(f"job {log.full_id}", str(error))
                continue
            if is_array(seen.job_id) and log.delete:
                seen.state = State.CANCELLED
            yield seen

    def _listing(self, file: "_File", stream: io.BufferedIOBase) -> Iterator[Observation]:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")  # type: ignore[type-var]
        chunks = (chunk.replace("\0", "") for chunk in iter(lambda: text.read(256 * 1024), ""))
        records: Iterator[str]
        if file.form == "xml":
            records = (piece.partition("</Job>")[0] for piece in split_records(chunks, "<Job>") if "<Job_Id>" in piece)
            parse = torque_record.parse_xml
        else:
            records, parse = qstat_text.wrapped_records(chunks), qstat_text.parse_record
        for number, record in enumerate(records, 1):
            try:
                full_id, attributes = parse(record)
                if not parse_id(full_id):
                    raise Unreadable("its job id is malformed")
                seen = self._interpret(full_id, {key: value.strip() for key, value in attributes.items()}, self.zone)
            except Unreadable as error:
                self.on_unreadable(f"{file.path}: job number {number} in the file", str(error))
                continue
            # The text has the times of whoever saved it.
            seen.zoneless = file.form == "text"
            yield seen


class _File:
    def __init__(self, path: Path, pipes: ExitStack) -> None:
        self.path = path
        self._pipe: io.BufferedReader[io.FileIO] | None = None
        try:
            if not path.is_file():
                self._pipe = pipes.enter_context(io.BufferedReader(io.FileIO(path), _HEAD_BYTES))
                head = self._pipe.peek(_HEAD_BYTES)
            else:
                with path.open("rb") as file:
                    head = file.read(_HEAD_BYTES)
            self._zipped = head.startswith(b"\x1f\x8b")
            if self._zipped:
                head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
        except (OSError, zlib.error) as error:
            raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
        if b"\r" in head.rstrip() and b"\n" not in head:
            raise UsageError(
                f"the lines of {path} end in a bare carriage return; save it with Unix or Windows line ends"
            )
        first = _FIRST_RECORD.search(head.decode("utf-8", "replace"))
        if first is None and head.strip():
            hint = "; save it as UTF-8" if head.startswith((b"\xff\xfe", b"\xfe\xff")) else ""
            raise UsageError(f"{path} is neither an accounting log nor the output of qstat -f{hint}")
        self.form = "text" if first and first[4] else "xml" if first and first[5] else "log"
        self.first_time = f"{first[2]}/{first[1]}{first[3]}" if first and first[1] else "after every log"

    @contextmanager
    def open(self, watch: Watch) -> Iterator[io.BufferedIOBase]:
        with self._pipe or self.path.open("rb") as file:
            counted = io.BufferedReader(cast(io.RawIOBase, watch(file)), 256 * 1024)
            yield gzip.GzipFile(fileobj=counted) if self._zipped else counted
