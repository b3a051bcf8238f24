"""SQLite on the file systems that clusters have."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import Connection, NullPool, create_engine

from jobwatchd.model.errors import DatabaseError, Stopping
from jobwatchd.store import journal, permissions
from jobwatchd.store.storage import PATIENCE_S

_BUSY_TIMEOUT_S = 2
_TAKE_READ_LOCK = "SELECT 1 FROM sqlite_master LIMIT 1"
_WRITER_SETTINGS = (
    "page_size = 16384",  # counts only for a new file; with its details, a job's row fills half of the usual page
    "synchronous = FULL",
    "cache_size = -8000",  # in KiB: room for the rows of one transaction, which reads them before it writes them
    "temp_store = MEMORY",
    "cache_spill = OFF",  # without WAL, a spill would wait for readers in mid-transaction
    "journal_size_limit = 16777216",  # a WAL that grew behind a paused reader shrinks again
)


class SqliteFile:
    """Only SQLite may open the file: closing any other descriptor of it would drop the process's locks."""

    def __init__(self, path: Path, journal_mode: str, read_group: str | None, stop: threading.Event) -> None:
        self.label = str(path)
        self.keep_open = False
        # SQLite keeps its own files beside the target of a link, and so must we.
        self._path = Path(os.path.realpath(path))
        self._journal_mode = journal_mode
        self._read_group = read_group
        self._stop = stop
        self._readers = create_engine("sqlite://", creator=self._connect_to_read, poolclass=NullPool)
        self._writers = create_engine("sqlite://", creator=lambda: self._connect("rw"), poolclass=NullPool)
        self._writer: Connection | None = None
        self._inode = 0  # of the file that the writer has open
        self._settled = False  # the writer has its settings and the journal mode that is asked for

    def exists(self) -> bool:
        try:
            self._path.stat()
        except FileNotFoundError:
            return False
        return True

    def writable(self) -> bool:
        return not self.exists() or (os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK))

    def reader(self) -> Connection:
        return self._readers.connect()

    @contextmanager
    def writer(self, *, migrating: bool) -> Iterator[Connection]:
        if self._writer and not (self.exists() and self._path.stat().st_ino == self._inode):
            self._drop_writer()  # the file was deleted or replaced, and nobody would see what we wrote
        self._create()
        with self._write_lock():
            if self._writer is None:
                self._inode, self._settled = self._path.stat().st_ino, False
                self._writer = self._writers.connect()
            try:
                if not self._settled:
                    self._settle(_driver(self._writer))
                # With foreign keys on, rebuilding a table silently deletes the rows that refer to it.
                self._writer.exec_driver_sql(f"PRAGMA foreign_keys = {'OFF' if migrating else 'ON'}")
                yield self._writer
            finally:
                self._writer.rollback()
                if self._writer.invalidated:
                    self._drop_writer()
                elif not self.keep_open:
                    self._close_writer()

    def begin_reading(self, connection: Connection) -> None:
        connection.rollback()
        connection.exec_driver_sql("BEGIN")
        connection.exec_driver_sql(_TAKE_READ_LOCK).all()

    def begin_writing(self, connection: Connection) -> None:
        # A transaction that reads first and then finds another's commit would fail at once.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def commit(self, connection: Connection) -> None:
        # Without WAL a reader blocks the commit. As a statement it can be tried again.
        connection.exec_driver_sql("COMMIT")

    def is_busy(self, error: BaseException | None) -> bool:
        return "is locked" in str(error)

    def explain(self, error: BaseException | None) -> str:
        if not os.access(self._path, os.R_OK) and os.path.lexists(self._path):
            return "this account may not read the database; its owner can set read_group"
        if "readonly" in str(error) and not self.writable():
            return "this account can read the database only once its owner has run jobwatchd on it again"
        return str(error)

    def close(self) -> None:
        if self._writer:
            try:
                with self._write_lock():
                    self._close_writer()
            finally:
                self._drop_writer()

    def _create(self) -> None:
        if not self.exists():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(self._path, os.O_CREAT | os.O_RDONLY, 0o600))
        if not self.writable():
            raise DatabaseError(f"{self.label}: this account may not write to the database or to its folder")

    def _connect(self, mode: str) -> sqlite3.Connection:
        journal.refuse_other_host(self._path)
        uri = f"file:{quote(os.fsencode(self._path))}?mode={mode}"
        # Transactions are begun by hand: the driver would not begin one for DDL or for a read.
        return sqlite3.connect(uri, _BUSY_TIMEOUT_S, isolation_level=None, uri=True, check_same_thread=False)

    def _connect_to_read(self) -> sqlite3.Connection:
        # A killed writer leaves a journal, and nobody can read before that is rolled back.
        return self._connect("rw" if Path(f"{self._path}-journal").exists() and self.writable() else "ro")

    def _settle(self, connection: sqlite3.Connection) -> None:
        """What a lock prevents now is tried again at the next transaction."""
        try:
            with _without_waiting(connection):
                for setting in _WRITER_SETTINGS:
                    connection.execute(f"PRAGMA {setting}").fetchall()
                journal.choose(connection, self._path, self._journal_mode)
                connection.execute(_TAKE_READ_LOCK).fetchall()  # makes the WAL's files
            settled = True
        except sqlite3.OperationalError as error:
            if not self.is_busy(error):
                raise
            settled = False
        permissions.apply(self._path, self._read_group)
        self._settled = settled

    def _close_writer(self) -> None:
        """Call under the write lock."""
        with ExitStack() as after:
            try:
                # The last connection to close deletes the WAL's files, unless it is read-only. Other accounts
                # cannot read without them, nor make them.
                if self._writer and permissions.is_shared(self._path) and Path(f"{self._path}-wal").exists():
                    after.enter_context(closing(self._connect("ro"))).execute(_TAKE_READ_LOCK).fetchall()
                    with _without_waiting(_driver(self._writer)):
                        _driver(self._writer).execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            except (sqlite3.Error, OSError):
                pass  # the transaction is committed, and must not be reported as failed
            finally:
                self._drop_writer()

    def _drop_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        """Keeps a checkpoint from meeting another writer, which can lose commits before SQLite 3.51.3."""
        from filelock import FileLock, Timeout

        # A marker file in place of a lock would outlast a killed process.
        lock = FileLock(f"{self._path}.lock", mode=0o600, fallback_to_soft=False)
        try:
            lock.acquire(PATIENCE_S, poll_interval=0.01, cancel_check=self._stop.is_set)
        except Timeout:
            raise Stopping if self._stop.is_set() else DatabaseError(f"{self.label}: database is locked") from None
        try:
            yield
        finally:
            lock.release()


def _driver(connection: Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver


@contextmanager
def _without_waiting(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("PRAGMA busy_timeout = 0").fetchall()
    try:
        yield
    finally:
        connection.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_S * 1000}").fetchall()
