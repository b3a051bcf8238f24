"""Indexes for the columns by which the dashboard sorts. They leave out the tasks of arrays."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    if op.get_bind().dialect.name != "sqlite":
        return
    for name, term in (
        ("job_id", "CAST(job_id AS BIGINT)"),
        ("state", "state"),
        ("owner", "owner"),
        ("walltime_s", "walltime_s"),
        ("max_rss_bytes", "max_rss_bytes"),
    ):
        condition = sa.text(f"{term} IS NOT NULL AND +parent IS NULL")
        op.create_index(f"jobs_sorted_by_{name}", "jobs", [sa.text(term)], sqlite_where=condition)
