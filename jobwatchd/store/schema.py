"""The tables as the code sees them. A test holds them equal to what the migrations build."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    false,
    null,
    text,
)

from jobwatchd.model.causes import Cause
from jobwatchd.model.job import JOB_COLUMNS
from jobwatchd.model.origins import Origin
from jobwatchd.model.states import GONE_WRONG, Reason, State, Trouble
from jobwatchd.store.formats import WITH_CAUSES, WITH_RUNS
from jobwatchd.store.types import JsonText, UtcTime, Word

FORMAT = "format"  # in a connection's `info`: the revision that it reads, as only a write migrates
_ADDED_IN = dict.fromkeys(("cause", "cause_text", "warning", "gpus", "depends_on"), WITH_CAUSES) | {
    "rerun_of": WITH_RUNS
}
# A query gets the partial index only if it repeats this text, without parameters. For IN, SQLite would build a table
# each time that it writes a row.
WENT_WRONG = "({})".format(" OR ".join(f"state = '{state}'" for state in sorted(GONE_WRONG)))
# No filter spells it with the plus, so none is led away from a better index to, say, all the jobs of one owner.
FOR_SORTING = "+parent IS NULL"

metadata = MetaData()
_RowId = BigInteger().with_variant(Integer, "sqlite")


def readable(connection: Connection, column: Column[Any]) -> ColumnElement[Any]:
    """NULL for a column that this database gets only with its first write."""
    return null().label(column.key) if connection.info[FORMAT] < _ADDED_IN.get(column.key, "") else column


def _where(condition: str) -> dict[str, Any]:
    """The migrations give PostgreSQL its conditions; naming it here would import its dialect into every command."""
    return {"sqlite_where": text(condition)}


def _lookup(name: str, column: str, *conditions: str) -> Index:
    """Of the rows that have a value. PostgreSQL has none, as it would refuse a row in which a text is very long."""
    return Index(name, column, **_where(" AND ".join([f"{column} IS NOT NULL", *conditions]))).ddl_if(dialect="sqlite")


def _job(*, primary_key: bool = False, nullable: bool = False) -> Column[int]:
    return Column("job", _RowId, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=primary_key, nullable=nullable)


clusters = Table(
    "clusters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("scheduler", Text, nullable=False),
    Column("last_poll_at", UtcTime),
    Column("last_success_at", UtcTime),
    Column("last_error", Text),
    Column("last_poll_s", Double),
    Column("last_poll_commands", Integer),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("first_poll_at", UtcTime),
    Column("poll_interval_s", Double),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", _RowId, primary_key=True),
    Column("cluster", Text, nullable=False),
    Column("job_id", Text, nullable=False),
    Column("full_id", Text),
    Column("parent", _RowId, ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("array_index", BigInteger),
    Column("name", Text),
    Column("owner", Text),
    Column("queue", Text),
    Column("account", Text),
    Column("state", Word(State), nullable=False),
    Column("reason", Word(Reason)),
    Column("exit_code", Integer),
    Column("signal", Integer),
    Column("raw_state", Text),
    Column("raw_exit_status", Text),
    Column("message", Text),
    Column("source", Text),
    Column("tracked_at", UtcTime, nullable=False),
    Column("submitted_at", UtcTime),
    Column("started_at", UtcTime),
    Column("ended_at", UtcTime),
    Column("runs", BigInteger),
    Column("hosts", Text),
    Column("work_dir", Text),
    Column("stdout_path", Text),
    Column("stderr_path", Text),
    Column("cpus", BigInteger),
    Column("walltime_limit_s", BigInteger),
    Column("mem_requested_bytes", BigInteger),
    Column("walltime_s", BigInteger),
    Column("cpu_time_s", BigInteger),
    Column("max_rss_bytes", BigInteger),
    # The columns from here to `details` are ours alone; most are explained in model.tracked.
    Column("_origin", Word(Origin), key="origin", nullable=False),
    Column("_changed_at", UtcTime, key="changed_at"),
    Column("_stamp", Text, key="stamp"),
    Column("_not_before", UtcTime, key="not_before"),
    Column("_verify_since", UtcTime, key="verify_since"),
    *(
        Column(f"_{key}", Boolean, key=key, nullable=False, server_default=false())
        for key in (
            "zoneless",
            "superseded",
            "cancel_requested",
            "stdout_pinned",  # the script opens this file itself, and the scheduler's record names another
            "stderr_pinned",
            "is_array",
            "counted",  # the sources have named all of the array's tasks
            "stale",  # a task changed after the array was last rolled up
            "witnessed",  # seen before it ended
            "announced",  # its latest end was offered to the hooks
        )
    ),
    Column("details", JsonText),
    Column("_alias", Text, key="alias"),  # ours too
    Column("cause", Word(Cause)),
    Column("cause_text", Text),
    Column("warning", Word(Trouble)),
    Column("gpus", BigInteger),
    Column("_warned", Text, key="warned"),  # the kinds of warning that have had their event
    Column("_depends_on", Text, key="depends_on"),
    Column("rerun_of", _RowId),  # no foreign key, as the earlier run is pruned first
    Index("jobs_by_id", "job_id", "cluster"),
    Index("jobs_by_alias", "alias", **_where("_alias IS NOT NULL")),
    Index("jobs_current", "cluster", "job_id", unique=True, **_where("NOT _superseded")),
    Index("jobs_open", "cluster", **_where("ended_at IS NULL")),
    Index("jobs_open_alone", "cluster", **_where("ended_at IS NULL AND parent IS NULL")),  # past the waiting tasks
    # All that a poll reads of every open job. PostgreSQL would refuse a row whose owner or stamp is very long.
    Index(
        "jobs_watched",
        *("cluster", "counted", "superseded", "id", "job_id", "stamp", "owner", "ended_at"),
        **_where("ended_at IS NULL"),
    ).ddl_if(dialect="sqlite"),
    Index("jobs_by_end", "ended_at", **_where("ended_at IS NOT NULL")),
    Index("jobs_to_verify", "cluster", **_where("_verify_since IS NOT NULL")),
    Index("jobs_stale", "cluster", **_where("_stale")),
    Index("jobs_warned", "parent", **_where("warning IS NOT NULL")),
    Index("jobs_by_parent", "parent", "state", "array_index", **_where("parent IS NOT NULL")),
    Index("jobs_gone_wrong", "ended_at", **_where(f"{WENT_WRONG} AND ended_at IS NOT NULL")),
    _lookup("jobs_by_name", "name", "parent IS NULL"),
    _lookup("jobs_by_stdout", "stdout_path"),
    _lookup("jobs_by_stderr", "stderr_path", "stderr_path IS NOT stdout_path"),
    # Newer releases of SQLite pass over an index that asks IS NOT NULL of a column which cannot be NULL.
    Index("jobs_sorted_by_job_id", text("CAST(job_id AS BIGINT)"), **_where(FOR_SORTING)).ddl_if(dialect="sqlite"),
    Index("jobs_sorted_by_state", "state", **_where(FOR_SORTING)).ddl_if(dialect="sqlite"),
    *(_lookup(f"jobs_sorted_by_{name}", name, FOR_SORTING) for name in ("owner", "walltime_s", "max_rss_bytes")),
    sqlite_autoincrement=True,
)

tags = Table("tags", metadata, _job(primary_key=True), Column("tag", Text, primary_key=True))

transitions = Table(
    "transitions",
    metadata,
    Column("id", _RowId, primary_key=True),
    _job(),
    Column("from_state", Word(State)),
    Column("to_state", Word(State), nullable=False),
    Column("reason", Word(Reason)),
    Column("exit_code", Integer),
    Column("observed_at", UtcTime, nullable=False),
    Column("occurred_at", UtcTime),
    Column("source", Text),
    Column("raw_state", Text),
    Index("transitions_by_job", "job"),
    sqlite_autoincrement=True,
)

# An event keeps the job's row as it was, in columns and not as JSON, so that the database can copy it in one statement.
SNAPSHOT = tuple(name for name in JOB_COLUMNS if name not in ("id", "details"))

events = Table(
    "_events",
    metadata,
    Column("id", _RowId, primary_key=True),
    Column("seed", Text, nullable=False),  # with `id` it gives the event's id, which a restored backup must not repeat
    Column("type", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    _job(nullable=True),
    Column("is_array", Boolean, nullable=False),
    Column("stands_alone", Boolean, nullable=False),
    Column("fields", JsonText),
    *(Column(name, jobs.c[name].type) for name in SNAPSHOT),
    Index("events_by_job", "job"),
    sqlite_autoincrement=True,
)

readers = Table(
    "_readers",
    metadata,
    Column("hook", Text, primary_key=True),
    Column("cursor", BigInteger, nullable=False),  # it has been offered every event up to this one
    Column("config_file", Text, nullable=False),
)

# Ends whose log had not arrived when they were diagnosed.
late_logs = Table(
    "_late_logs",
    metadata,
    Column("event", _RowId, ForeignKey("_events.id", ondelete="CASCADE"), primary_key=True),
    Column("since", UtcTime, nullable=False),
    Column("holds", Boolean, nullable=False),  # other readers still wait for it
)

# The jobs that were submitted here.
runs = Table(
    "_runs",
    metadata,
    _job(primary_key=True),
    Column("first_job", _RowId, nullable=False),
    Column("run", Integer, nullable=False),
    Column("recipe", Text),
    Index("runs_by_first_job", "first_job"),
)

# The submissions that policies have decided on and not yet finished. `store.retries.Retry` explains the columns.
retries = Table(
    "_retries",
    metadata,
    Column("id", _RowId, primary_key=True),
    _job(),
    Column("first_job", _RowId, nullable=False),
    Column("run", Integer, nullable=False),
    Column("recipe", Text),
    Column("tasks", Text),
    Column("event", _RowId, nullable=False),
    Column("holds", Boolean, nullable=False),
    Column("due_at", UtcTime, nullable=False),
    Column("began_at", UtcTime),
    Column("began_on", Text),
    Column("job_id", Text),
    Index("retries_by_job", "job"),
    sqlite_autoincrement=True,
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", _RowId, primary_key=True),
    Column("event_id", Text, nullable=False),
    _job(nullable=True),
    Column("hook", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("created_at", UtcTime, nullable=False),
    Column("next_attempt_at", UtcTime),
    Column("last_error", Text),
    Column("_lane", Text, key="lane", nullable=False),
    Column("_subject", Text, key="subject", nullable=False),
    Column("_type", Text, key="type", nullable=False),
    Column("_digest_id", Text, key="digest_id"),
    Column("_waiting_since", UtcTime, key="waiting_since", nullable=False),
    Column("_first_attempt_at", UtcTime, key="first_attempt_at"),
    Column("_claimant", Text, key="claimed_by"),
    Column("_claimed_until", UtcTime, key="claimed_until"),
    Column("_event", JsonText, key="event", nullable=False),
    Index("deliveries_by_job", "job"),
    Index("deliveries_pending", "hook", "lane", "id", **_where("next_attempt_at IS NOT NULL")),
    Index("deliveries_in_order", "subject", "hook", "lane", "id", **_where("next_attempt_at IS NOT NULL")),
    Index("deliveries_claimed", "claimed_by", **_where("_claimant IS NOT NULL")),
    Index("deliveries_undelivered", "hook", "lane", **_where("status != 'delivered'")),
    sqlite_autoincrement=True,
)

doubts = Table(
    "_doubts",
    metadata,
    _job(primary_key=True),
    Column("verdict", Word(State)),
    Column("since", UtcTime, nullable=False),
    Column("boot", Text, nullable=False),
    Column("uptime", Double, nullable=False),
    Column("asked_at", UtcTime, nullable=False),
    Column("outcome", Text),
    Column("recheck_at", UtcTime),
    Index("doubts_to_recheck", "recheck_at", **_where("recheck_at IS NOT NULL")),
)

forgotten = Table(
    "_forgotten",
    metadata,
    Column("cluster", Text, primary_key=True),
    Column("job_id", Text, primary_key=True),
    Column("forgotten_at", UtcTime, nullable=False),
    Column("was_over", Boolean, nullable=False),  # so a later end under its id is news
)

leases = Table(
    "_leases",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("ticket", Text, key="token", nullable=False),
    Column("holder", Text, nullable=False),
    Column("expires_at", UtcTime, nullable=False),
)

notes = Table(
    "_notes",
    metadata,
    Column("cluster", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
