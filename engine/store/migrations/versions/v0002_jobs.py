"""Create the tables of jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _job_id() -> sa.Column[str]:
    return sa.Column(
        "job_id", sa.String, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True
    )


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("collection", sa.String, nullable=False),
        sa.Column("question", sa.JSON, nullable=False),
        sa.Column("state", sa.String, nullable=False, index=True),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
        sa.Column("lease", sa.Integer, nullable=False),
        sa.Column("holder", sa.String, nullable=False),
        sa.Column("leased_until", sa.Double, nullable=False),
        sa.Column("cancel_requested", sa.Boolean, nullable=False),
        sa.Column("last_event", sa.Integer, nullable=False),
    )
    op.create_table(
        "events",
        _job_id(),
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("timestamp", sa.Double, nullable=False, index=True),
        sa.Column("event_type", sa.String, nullable=False),
        sa.Column("agent_id", sa.String, nullable=False),
        sa.Column("data", sa.JSON, nullable=False),
        sa.Column("input_hash", sa.String),
        sa.Column("output_hash", sa.String),
        sa.Column("latency_ms", sa.Double),
        sa.Column("token_count", sa.Integer),
        sa.Column("policy_violation", sa.String),
    )
    op.create_table(
        "job_quotes",
        _job_id(),
        sa.Column("document_id", sa.String, primary_key=True, index=True),
    )
    op.create_table(
        "feedback",
        _job_id(),
        sa.Column("helpful", sa.Boolean, nullable=False),
        sa.Column("answer", sa.String),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "counters",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("label", sa.String, primary_key=True),
        sa.Column("part", sa.String, primary_key=True),
        sa.Column("value", sa.Double, nullable=False),
    )
