"""Opening the database, and its transactions."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, StaticPool, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError

from jobwatchd.config import Config
from jobwatchd.model.errors import DatabaseError, Stopping
from jobwatchd.store.schema import REVISIONS, VERSION_TABLE, metadata
from jobwatchd.store.sqlite import SqliteFile

_PATIENCE_S = 60


class Database:
    """Nothing is opened before the first transaction. One object serves any number of threads."""

    def __init__(self, config: Config, stop: threading.Event | None = None) -> None:
        self.config = config
        self._file = SqliteFile(Path(config.database))
        self._stop = stop or threading.Event()
        self._reader: Engine | None = None
        self._writer: Engine | None = None
        self._turn = threading.RLock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Needs only read access. A database that does not exist yet reads as empty."""
        with self._plain_errors():
            engine = self._writer or self._reader or self._open_reader()
            with engine.connect() as connection:
                self._patiently(lambda: _begin_reading(connection))
                yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Creates or migrates the database as needed. Commits unless the block raises."""
        with self._plain_errors(), self._turn:
            engine = self._writer or self._open_writer()
            with (
                self._file.write_lock(self._stop, _PATIENCE_S),
                engine.connect() as connection,
                self._transaction(connection),
            ):
                yield connection

    def writable(self) -> bool:
        with self._plain_errors():
            return self._file.writable()

    def prepare(self) -> None:
        """Fails now if the database cannot be written."""
        with self.write():
            pass

    @contextmanager
    def _transaction(self, connection: Connection) -> Iterator[None]:
        # A transaction that reads first and then finds another's commit would fail at once.
        self._patiently(lambda: connection.exec_driver_sql("BEGIN IMMEDIATE"))
        yield
        # Without WAL a reader blocks the commit, which can simply be tried again.
        self._patiently(lambda: connection.exec_driver_sql("COMMIT"))

    def _patiently(self, action: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while True:
            try:
                action()
                return
            except DBAPIError as error:
                if "is locked" not in str(error.orig) or time.monotonic() > deadline:
                    raise
            if self._stop.wait(0.05):
                raise Stopping

    def _open_reader(self) -> Engine:
        if self._file.exists():
            engine = self._file.engine(writable=False)
            if self._revision(engine):
                self._reader = engine
                return engine
        empty = create_engine("sqlite://", poolclass=StaticPool, connect_args={"isolation_level": None})
        metadata.create_all(empty)
        return empty

    def _open_writer(self) -> Engine:
        # Look before touching: a file that is not ours gets no lock file and no new journal mode.
        revision = self._revision(self._file.engine(writable=True)) if self._file.exists() else None
        self._file.create()
        engine = self._file.engine(writable=True)
        if revision != REVISIONS[-1]:
            from jobwatchd.store.migrate import upgrade

            with self._file.write_lock(self._stop, _PATIENCE_S):
                self._file.choose_journal()
                with engine.connect() as connection:
                    # With foreign keys on, rebuilding a table silently deletes the rows that refer to it.
                    connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
                    with self._transaction(connection):
                        upgrade(connection)
        self._writer = engine
        return engine

    def _revision(self, engine: Engine) -> str | None:
        """None for an empty database."""
        with engine.connect() as connection:
            self._patiently(lambda: _begin_reading(connection))
            tables = inspect(connection).get_table_names()
            if not tables:
                return None
            if VERSION_TABLE not in tables:
                raise DatabaseError(f"{self._file.label} is not a jobwatchd database: it holds other tables")
            revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if revision not in REVISIONS:
            raise DatabaseError(f"{self._file.label} is from a newer release (format {revision}); upgrade jobwatchd")
        return revision

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise DatabaseError(f"{self._file.label}: {error.orig}") from error
        except sqlite3.Error as error:
            raise DatabaseError(f"{self._file.label}: {error}") from error
        except OSError as error:
            raise DatabaseError(f"{self._file.label}: {error.strerror}") from error


def _begin_reading(connection: Connection) -> None:
    """Takes the read lock now, so that all the statements that follow see one state and none has to wait."""
    connection.rollback()
    connection.exec_driver_sql("BEGIN")
    connection.exec_driver_sql("SELECT 1 FROM sqlite_master LIMIT 1").all()
