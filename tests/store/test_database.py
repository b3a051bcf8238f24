import gc
import os
import sqlite3
import threading
import time
from contextlib import closing
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.schema import CreateIndex

from jobwatchd import Client
from jobwatchd.config import load_config
from jobwatchd.processes import now
from jobwatchd.store import clusters
from jobwatchd.store.database import Database
from jobwatchd.store.formats import REVISIONS, VERSION_TABLE, time_from
from jobwatchd.store.leases import LeaseLost, Leases
from jobwatchd.store.schema import metadata
from tests.support.app import ROOT, eventually

CONTRACT = {
    "jobs": """id cluster job_id full_id parent array_index name owner queue account state reason exit_code signal
        raw_state raw_exit_status message source tracked_at submitted_at started_at ended_at runs hosts work_dir
        stdout_path stderr_path cpus walltime_limit_s mem_requested_bytes walltime_s cpu_time_s max_rss_bytes
        details""",
    "tags": "job tag",
    "transitions": "id job from_state to_state reason exit_code observed_at occurred_at source raw_state",
    "deliveries": "event_id job hook target status attempts created_at next_attempt_at last_error",
    "clusters": "name last_poll_at last_success_at last_error",
}


@pytest.mark.both_databases
@pytest.mark.filterwarnings("ignore:.*expression-based index")  # the next test has those
def test_the_migrations_build_the_schema_that_the_code_uses(app):
    scripts = ScriptDirectory(str(ROOT / "migrations")).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == REVISIONS
    with Database(load_config(app.config_path)).write() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        differences = [(kind, part.name) for kind, part in compare_metadata(context, metadata)]
        on_sqlite_only = ["jobs_by_name", "jobs_by_stderr", "jobs_by_stdout"]
        on_sqlite_only += [f"jobs_sorted_by_{it}" for it in ("job_id", "max_rss_bytes", "owner", "state", "walltime_s")]
        on_sqlite_only += ["jobs_watched"]
        assert sorted(differences) == [
            ("add_index", it) for it in on_sqlite_only if connection.dialect.name != "sqlite"
        ]


def test_the_migrations_give_each_index_the_terms_and_the_condition_that_the_code_has(connection):
    built = connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL")
    declared = (CreateIndex(it).compile(connection) for table in metadata.sorted_tables for it in table.indexes)
    assert sorted(built.scalars()) == sorted(map(str, declared))


@pytest.mark.both_databases
def test_the_public_columns_exist(app):
    app.run("track", "1")
    for table, columns in CONTRACT.items():
        assert app.sql(f"SELECT {', '.join(columns.split())} FROM {table} WHERE 1 = 0") == []


@pytest.mark.both_databases
def test_a_missing_database_reads_as_empty_and_is_not_created(app):
    assert app.run("list", "--json").stdout == "[]\n"
    assert "is not tracked" in app.run("show", "1", status=1).stderr
    assert not app.database.exists()
    assert not (app.url and app.sql("SELECT 1 FROM pg_tables WHERE schemaname = 'public'"))


@pytest.mark.both_databases
@pytest.mark.slow
def test_processes_that_race_to_create_it_all_succeed(app):
    racers = [app.start("track", number) for number in range(6)]
    assert [racer.wait() for racer in racers] == [0] * 6
    assert len(app.sql("SELECT * FROM jobs")) == 6


@pytest.mark.both_databases
def test_writers_take_turns_and_a_reader_sees_one_state(app):
    def count_up():
        database = Database(load_config(app.config_path))
        for _ in range(15):
            with database.write() as connection:
                clusters.save(connection, "main", "local", failures=clusters.health(connection, "main").failures + 1)

    app.run("track", "1")
    with Database(load_config(app.config_path)).read() as connection:
        writers = [threading.Thread(target=count_up) for _ in range(3)]
        for step in (threading.Thread.start, threading.Thread.join):
            for writer in writers:
                step(writer)
        assert clusters.health(connection, "main").failures == 0
    assert app.sql("SELECT failures FROM clusters") == [{"failures": 45}]


@pytest.mark.both_databases
def test_a_holder_whose_lease_was_taken_cannot_write(app):
    database = Database(load_config(app.config_path))
    with Leases(database, timedelta(hours=1)) as first, Leases(database, timedelta(hours=1)) as second:
        assert first.acquire("main") is None
        assert second.acquire("main").pid == os.getpid()
        app.sql("UPDATE _leases SET expires_at = '2001-01-01 00:00:00.000000'")
        assert second.acquire("main") is None
        with pytest.raises(LeaseLost), first.write("main"):
            pass


@pytest.mark.slow
def test_a_daemon_keeps_its_lease_without_a_write_and_loses_it_when_it_stops_renewing(app):
    database = Database(load_config(app.config_path))
    file, lease = app.folder / "jobs.db.lease-main", timedelta(seconds=3)
    with Leases(database, lease, of_a_daemon=True) as first, Leases(database, lease) as second:
        assert first.acquire("main") is None
        (row,) = app.sql("SELECT * FROM _leases")
        eventually(
            lambda: time_from(row["expires_at"]) < now() and file.exists() and file.stat().st_mtime > time.time() + 1
        )
        assert second.acquire("main").pid == os.getpid()
        assert app.sql("SELECT * FROM _leases") == [row]
        first._leaving.set()
        eventually(lambda: second.acquire("main") is None)
        with pytest.raises(LeaseLost), first.write("main"):
            pass
    assert not file.exists()


def test_where_its_file_cannot_be_dated_a_lease_is_renewed_in_the_database(app):
    before = app.config_path.stat()
    with Leases(Database(load_config(app.config_path)), timedelta(seconds=3), of_a_daemon=True) as leases:
        leases.acquire("main")
        (app.folder / "jobs.db.lease-main").symlink_to(app.config_path)
        taken = app.sql("SELECT * FROM _leases")
        eventually(lambda: app.sql("SELECT * FROM _leases") != taken)
    assert app.config_path.stat().st_ctime_ns == before.st_ctime_ns


@pytest.mark.both_databases
def test_a_client_holds_no_descriptor_between_calls(app):
    gc.collect()
    before, client = set(os.listdir("/proc/self/fd")), Client(app.config_path)  # noqa: PTH208
    client.wait(client.track("1"))
    assert [job.state for job in client.list()] == ["lost"]
    assert set(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208


def foreign(app):
    with closing(sqlite3.connect(app.database)) as connection:
        connection.execute("CREATE TABLE jobs (x)")


def newer(app):
    app.run("track", "1")
    app.sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (foreign, "is not a jobwatchd database"),
        (lambda app: app.database.write_text("my thesis\n" * 100), "file is not a database"),
        (newer, "from a newer release"),
    ],
)
def test_a_database_that_is_not_ours_is_refused_and_left_alone(app, prepare, message):
    prepare(app)
    before = app.database.read_bytes()
    for arguments in (["track", "2"], ["list"], ["run"]):
        (line,) = app.run(*arguments, status=1).stderr.splitlines()
        assert message in line
    assert app.database.read_bytes() == before


def test_an_unwritable_database_is_refused_before_a_job_is_started(app):
    app.configure(main={"scheduler": "local"}, settings={"database": "/proc/none/jobs.db"})
    (line,) = app.run("submit", app.script("touch ran"), status=1).stderr.splitlines()
    assert "/proc/none/jobs.db" in line
    assert not list(app.folder.glob("*.out"))
