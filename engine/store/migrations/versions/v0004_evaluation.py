"""Create the tables of evaluation."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004_evaluation"
down_revision = "0003"


def _required(name: str, *rest: Any, index: bool = False) -> sa.Column[Any]:
    return sa.Column(name, *rest, nullable=False, index=index)


def _job_id() -> sa.Column[str]:
    job = sa.ForeignKey("jobs.id", ondelete="CASCADE")
    return sa.Column("job_id", sa.String, job, primary_key=True)


def upgrade() -> None:
    op.create_table(
        "suites",
        sa.Column("id", sa.String, primary_key=True),
        _required("name", sa.String),
        _required("size", sa.Integer),
        _required("data", sa.JSON),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.String, primary_key=True),
        _required("suite_id", sa.String, sa.ForeignKey("suites.id")),
        _required("purpose", sa.String),
        sa.Column("rewrite_id", sa.String),
        _required("fingerprint", sa.String),
        _required("overrides", sa.JSON),
        _required("provenance", sa.JSON),
        _required("state", sa.String, index=True),
        sa.Column("error", sa.String),
        _required("created_at", sa.Double),
        _required("leased_until", sa.Double),
    )
    op.create_table(
        "results",
        sa.Column("run_id", sa.String, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("case_id", sa.String, primary_key=True),
        _required("position", sa.Integer),
        _required("job_id", sa.String, index=True),
        _required("data", sa.JSON),
    )
    op.create_table(
        "rewrites",
        sa.Column("id", sa.String, primary_key=True),
        _required("status", sa.String),
        _required("created_at", sa.Double),
        _required("data", sa.JSON),
    )
    op.create_table(
        "releases",
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        _required("data", sa.JSON),
    )
    op.create_table(
        "credited_jobs",
        _job_id(),
        _required("credited_at", sa.Double, index=True),
        _required("is_live", sa.Boolean),
        sa.Column("arm", sa.String),
        sa.Column("credit", sa.Double),
        sa.Column("blame", sa.JSON),
    )
    op.create_table(
        "credits",
        _job_id(),
        sa.Column("step_id", sa.Integer, primary_key=True, autoincrement=False),
        _required("asked", sa.String, index=True),
        sa.Column("found", sa.String),
        _required("data", sa.JSON),
    )
    op.create_table(
        "candidate_cases",
        sa.Column("job_id", sa.String, primary_key=True),
        _required("status", sa.String),
        _required("created_at", sa.Double),
        _required("data", sa.JSON),
    )
    op.create_table(
        "chores",
        sa.Column("name", sa.String, primary_key=True),
        _required("taken_at", sa.Double),
    )
