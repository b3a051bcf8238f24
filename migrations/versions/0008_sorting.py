"""Indexes for the columns by which the dashboard sorts. They leave out the tasks of arrays."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    if op.get_bind().dialect.name != "sqlite":
        return
    for name, term, condition in (
        ("job_id", sa.text("CAST(job_id AS BIGINT)"), "+parent IS NULL"),
        ("state", "state", "+parent IS NULL"),
        ("owner", "owner", "owner IS NOT NULL AND +parent IS NULL"),
        ("walltime_s", "walltime_s", "walltime_s IS NOT NULL AND +parent IS NULL"),
        ("max_rss_bytes", "max_rss_bytes", "max_rss_bytes IS NOT NULL AND +parent IS NULL"),
    ):
        op.create_index(f"jobs_sorted_by_{name}", "jobs", [term], sqlite_where=sa.text(condition))
