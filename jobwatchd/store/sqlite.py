"""SQLite on the file systems that clusters have."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import Engine, NullPool, create_engine

from jobwatchd.model.errors import DatabaseError, Stopping

_BUSY_TIMEOUT_S = 2
# WAL needs memory shared by all who have the file open, which a network file system cannot give.
_LOCAL_FILE_SYSTEMS = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "overlay"}


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.label = str(path)

    def exists(self) -> bool:
        try:
            self.path.stat()
        except FileNotFoundError:
            return False
        return True

    def writable(self) -> bool:
        return not self.exists() or (os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK))

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.exists():
            os.close(os.open(self.path, os.O_CREAT | os.O_RDONLY, 0o600))
        if not self.writable():
            raise DatabaseError(f"{self.path}: this account may not write to the database or to its folder")

    def engine(self, *, writable: bool) -> Engine:
        return create_engine("sqlite://", creator=lambda: self._connect(writable), poolclass=NullPool)

    def _connect(self, writable: bool) -> sqlite3.Connection:
        uri = f"file:{quote(os.fsencode(self.path))}?mode={'rw' if writable else 'ro'}"
        # Transactions are begun by hand: the driver would not begin one for DDL or for a read.
        connection = sqlite3.connect(uri, _BUSY_TIMEOUT_S, isolation_level=None, uri=True, check_same_thread=False)
        if writable:
            connection.execute("PRAGMA foreign_keys = ON")
        return connection

    def choose_journal(self) -> None:
        """Call under the write lock: racing switches fail at once, whatever the busy timeout."""
        if _file_system(self.path) in _LOCAL_FILE_SYSTEMS:
            with closing(self._connect(writable=True)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")

    @contextmanager
    def write_lock(self, stop: threading.Event, patience_s: float) -> Iterator[None]:
        """Keeps a checkpoint from meeting another writer, which can lose commits before SQLite 3.51.3."""
        from filelock import FileLock, Timeout

        # A file of its own: closing any descriptor of the database would drop SQLite's locks on it.
        lock = FileLock(f"{self.path}.lock", mode=0o600)
        try:
            lock.acquire(patience_s, poll_interval=0.01, cancel_check=stop.is_set)
        except Timeout:
            raise Stopping if stop.is_set() else DatabaseError(f"{self.path}: database is locked") from None
        try:
            yield
        finally:
            lock.release()


def _file_system(path: Path) -> str:
    real = path.resolve()
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines()]
    covering = [
        (len(point), order, kind)
        for order, (_, point, kind, *_) in enumerate(mounts)
        if real.is_relative_to(point.replace("\\040", " "))
    ]
    return max(covering, default=(0, 0, ""))[2]
