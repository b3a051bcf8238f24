"""Jobs that are put straight into the table."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import insert

from jobwatchd.store import queries
from jobwatchd.store.schema import jobs

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)


def add(connection, rows, first=1):
    usual = {"cluster": "main", "state": "failed", "origin": "discovered", "tracked_at": NOON, "ended_at": NOON}
    for number, row in enumerate(rows, first):
        connection.execute(insert(jobs), usual | {"id": number, "job_id": str(number)} | row)
    return list(queries.by_row_id(connection, range(first, first + len(rows))).values())
