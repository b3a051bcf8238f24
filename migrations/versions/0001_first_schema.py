"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ROW_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "_forgotten",
        sa.Column("cluster", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("forgotten_at", sa.DateTime(), nullable=False),
        sa.Column("was_over", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "job_id"),
    )
    op.create_table(
        "_leases",
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("scope"),
    )
    op.create_table(
        "_notes",
        sa.Column("cluster", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "key"),
    )
    op.create_table(
        "clusters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scheduler", sa.Text(), nullable=False),
        sa.Column("last_poll_at", sa.DateTime()),
        sa.Column("last_success_at", sa.DateTime()),
        sa.Column("last_error", sa.Text()),
        sa.Column("last_poll_s", sa.Double()),
        sa.Column("last_poll_commands", sa.Integer()),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("first_poll_at", sa.DateTime()),
        sa.Column("poll_interval_s", sa.Double()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("cluster", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("full_id", sa.Text()),
        sa.Column("parent", ROW_ID),
        sa.Column("array_index", sa.BigInteger()),
        sa.Column("name", sa.Text()),
        sa.Column("owner", sa.Text()),
        sa.Column("queue", sa.Text()),
        sa.Column("account", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("exit_code", sa.Integer()),
        sa.Column("signal", sa.Integer()),
        sa.Column("raw_state", sa.Text()),
        sa.Column("raw_exit_status", sa.Text()),
        sa.Column("message", sa.Text()),
        sa.Column("source", sa.Text()),
        sa.Column("tracked_at", sa.DateTime(), nullable=False),
        sa.Column("submitted_at", sa.DateTime()),
        sa.Column("started_at", sa.DateTime()),
        sa.Column("ended_at", sa.DateTime()),
        sa.Column("runs", sa.BigInteger()),
        sa.Column("hosts", sa.Text()),
        sa.Column("work_dir", sa.Text()),
        sa.Column("stdout_path", sa.Text()),
        sa.Column("stderr_path", sa.Text()),
        sa.Column("cpus", sa.BigInteger()),
        sa.Column("walltime_limit_s", sa.BigInteger()),
        sa.Column("mem_requested_bytes", sa.BigInteger()),
        sa.Column("walltime_s", sa.BigInteger()),
        sa.Column("cpu_time_s", sa.BigInteger()),
        sa.Column("max_rss_bytes", sa.BigInteger()),
        sa.Column("_origin", sa.Text(), nullable=False),
        sa.Column("_changed_at", sa.DateTime()),
        sa.Column("_stamp", sa.Text()),
        sa.Column("_not_before", sa.DateTime()),
        sa.Column("_verify_since", sa.DateTime()),
        sa.Column("_zoneless", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("_superseded", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("_cancel_requested", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("_stdout_pinned", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("_stderr_pinned", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("_is_array", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("_counted", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("_stale", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("_witnessed", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("_announced", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("details", sa.Text()),
        sa.ForeignKeyConstraint(["parent"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_by_end", "jobs", ["ended_at"], **_where("ended_at IS NOT NULL"))
    op.create_index("jobs_by_id", "jobs", ["job_id", "cluster"])
    op.create_index("jobs_by_parent", "jobs", ["parent", "state"], **_where("parent IS NOT NULL"))
    op.create_index("jobs_current", "jobs", ["cluster", "job_id"], unique=True, **_where("NOT _superseded"))
    op.create_index("jobs_open", "jobs", ["cluster"], **_where("ended_at IS NULL"))
    op.create_index("jobs_stale", "jobs", ["cluster"], **_where("_stale"))
    op.create_index("jobs_to_verify", "jobs", ["cluster"], **_where("_verify_since IS NOT NULL"))
    op.create_table(
        "_doubts",
        sa.Column("job", ROW_ID, nullable=False),
        sa.Column("verdict", sa.Text()),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("boot", sa.Text(), nullable=False),
        sa.Column("uptime", sa.Double(), nullable=False),
        sa.Column("asked_at", sa.DateTime(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("recheck_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job"),
    )
    op.create_index("doubts_to_recheck", "_doubts", ["recheck_at"], **_where("recheck_at IS NOT NULL"))
    op.create_table(
        "deliveries",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("job", ROW_ID),
        sa.Column("hook", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("next_attempt_at", sa.DateTime()),
        sa.Column("last_error", sa.Text()),
        sa.Column("_lane", sa.Text(), nullable=False),
        sa.Column("_subject", sa.Text(), nullable=False),
        sa.Column("_type", sa.Text(), nullable=False),
        sa.Column("_digest_id", sa.Text()),
        sa.Column("_waiting_since", sa.DateTime(), nullable=False),
        sa.Column("_first_attempt_at", sa.DateTime()),
        sa.Column("_claimed_by", sa.Text()),
        sa.Column("_claimed_until", sa.DateTime()),
        sa.Column("_event", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_by_job", "deliveries", ["job"])
    op.create_index("deliveries_claimed", "deliveries", ["_claimed_by"], **_where("_claimed_by IS NOT NULL"))
    op.create_index(
        "deliveries_in_order",
        "deliveries",
        ["_subject", "hook", "_lane", "id"],
        **_where("next_attempt_at IS NOT NULL"),
    )
    op.create_index(
        "deliveries_pending", "deliveries", ["hook", "_lane", "id"], **_where("next_attempt_at IS NOT NULL")
    )
    op.create_index(
        "deliveries_undelivered", "deliveries", ["hook", "_lane"], sqlite_where=sa.text("status != 'delivered'")
    )
    op.create_table(
        "tags",
        sa.Column("job", ROW_ID, nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job", "tag"),
    )
    op.create_table(
        "transitions",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("job", ROW_ID, nullable=False),
        sa.Column("from_state", sa.Text()),
        sa.Column("to_state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("exit_code", sa.Integer()),
        sa.Column("observed_at", sa.DateTime(), nullable=False),
        sa.Column("occurred_at", sa.DateTime()),
        sa.Column("source", sa.Text()),
        sa.Column("raw_state", sa.Text()),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("transitions_by_job", "transitions", ["job"])
