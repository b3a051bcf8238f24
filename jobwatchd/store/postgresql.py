"""PostgreSQL, which any number of daemons on any number of hosts can share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from jobwatchd.model.errors import ConfigError, DatabaseError

WRITE_LOCK = 0x6A6F6277  # "jobw"

_STATEMENT_TIMEOUT_S = 120
# A writer that sends nothing for a lease's length is taken to be paused. The others' patience must outlast that.
_SHORTEST_SILENCE_S, _LONGEST_SILENCE_S = 5, 45
# The URL can override these. The last four notice a server that vanished without closing the connection.
_CONNECTION_DEFAULTS = {
    "application_name": "jobwatchd",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}
# The server's idle timeout misses a client that is paused within a batch of statements or a long reply.
_END_PAUSED_WRITER = text(
    """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - :silence
    AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid = :lock)"""
)
_MAY_WRITE = text(
    """SELECT current_setting('transaction_read_only') = 'off'
    AND coalesce(has_table_privilege(to_regclass('jobs'), 'INSERT'), true)"""
)


class _TextWithoutNul(StrDumperUnknown):
    """PostgreSQL refuses NUL, so one job's text would fail the whole poll."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class PostgresqlServer:
    def __init__(self, address: str, lease: timedelta) -> None:
        self.keep_open = False
        self._silence_s = int(min(max(lease.total_seconds(), _SHORTEST_SILENCE_S), _LONGEST_SILENCE_S))
        try:
            url = make_url(address)
            self._engine = create_engine(
                url.set(drivername="postgresql+psycopg", query={**_CONNECTION_DEFAULTS, **url.query}),
                # A prepared statement's general plan would pass over the partial indexes.
                connect_args={"client_encoding": "utf8", "prepare_threshold": None},
                pool_pre_ping=True,
                pool_size=2,
                max_overflow=-1,
            )
        except (ArgumentError, ValueError):
            raise ConfigError("database: must have the form postgresql://USER:PASSWORD@HOST:PORT/NAME") from None
        self.label = f"postgresql://{f'{url.username}@' if url.username else ''}{url.host or ''}"
        self.label += f"{f':{url.port}' if url.port else ''}/{url.database or ''}"
        event.listen(self._engine, "connect", self._on_connect)

    def exists(self) -> bool:
        return True

    def writable(self) -> bool:
        with self.reader() as connection:
            return bool(connection.scalar(_MAY_WRITE))

    @contextmanager
    def reader(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            if not self.keep_open:
                connection.detach()
            yield connection

    @contextmanager
    def writer(self, *, migrating: bool) -> Iterator[Connection]:
        with self.reader() as connection:
            connection.info["statement_timeout_s"] = 0 if migrating else _STATEMENT_TIMEOUT_S
            yield connection

    def begin_reading(self, connection: Connection) -> None:
        connection.rollback()
        connection.exec_driver_sql(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;"
            f"SET LOCAL statement_timeout = '{_STATEMENT_TIMEOUT_S}s'; SELECT 1"  # which takes the snapshot
        )

    def begin_writing(self, connection: Connection) -> None:
        """One writer at a time, as in SQLite: ids become visible in order, and what was read holds until the commit."""
        try:
            # Any stricter level would take its snapshot before the lock.
            connection.exec_driver_sql(
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
                f"SET LOCAL statement_timeout = '{connection.info['statement_timeout_s']}s';"
                f"SET LOCAL idle_in_transaction_session_timeout = '{self._silence_s}s';"
                f"SET LOCAL lock_timeout = '2s'; SELECT pg_advisory_xact_lock({WRITE_LOCK}); SET LOCAL lock_timeout = 0"
            )
        except DBAPIError as error:
            if self.is_busy(error.orig):
                connection.rollback()
                connection.execute(
                    _END_PAUSED_WRITER, {"silence": timedelta(seconds=self._silence_s), "lock": WRITE_LOCK}
                )
                connection.rollback()
            raise

    def commit(self, connection: Connection) -> None:
        connection.commit()

    def is_busy(self, error: BaseException | None) -> bool:
        return isinstance(error, psycopg.errors.LockNotAvailable)

    def explain(self, error: BaseException | None) -> str:
        # Later lines are hints, or quote the statement and its values.
        return "database is locked" if self.is_busy(error) else " ".join(str(error).partition("\n")[0].split())

    def close(self) -> None:
        self._engine.dispose()

    def _on_connect(self, connection: psycopg.Connection, _: object) -> None:
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            connection.close()
            raise DatabaseError(f"{self.label} has the encoding {encoding}; job names need UTF8")
        connection.adapters.register_dumper(str, _TextWithoutNul)
