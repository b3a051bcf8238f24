"""Indexes that find a job by its name or by a log's path. PostgreSQL would refuse a row in which one is very long."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    if op.get_bind().dialect.name != "sqlite":
        return
    for name, column, condition in (
        ("jobs_by_name", "name", "name IS NOT NULL AND parent IS NULL"),
        ("jobs_by_stdout", "stdout_path", "stdout_path IS NOT NULL"),
        ("jobs_by_stderr", "stderr_path", "stderr_path IS NOT NULL AND stderr_path IS NOT stdout_path"),
    ):
        op.create_index(name, "jobs", [column], sqlite_where=sa.text(condition))
