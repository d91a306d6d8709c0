"""The tables of evaluation runs, credit, review and releases."""

import sqlalchemy as sa

from manyhop.engine.store import job_tables
from manyhop.engine.store.database import metadata


def _job_id() -> sa.Column[str]:
    job = sa.ForeignKey(job_tables.jobs.c.id, ondelete="CASCADE")
    return sa.Column("job_id", sa.String, job, primary_key=True)


suites = sa.Table(
    "suites",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
)
runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("suite_id", sa.String, sa.ForeignKey("suites.id"), nullable=False),
    sa.Column("purpose", sa.String, nullable=False),
    sa.Column("rewrite_id", sa.String),
    sa.Column("fingerprint", sa.String, nullable=False),
    sa.Column("overrides", sa.JSON, nullable=False),
    sa.Column("provenance", sa.JSON, nullable=False),
    sa.Column("state", sa.String, nullable=False, index=True),
    sa.Column("error", sa.String),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("leased_until", sa.Double, nullable=False),
)
results = sa.Table(
    "results",
    metadata,
    sa.Column("run_id", sa.String, sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("case_id", sa.String, primary_key=True),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("job_id", sa.String, nullable=False, index=True),
    sa.Column("data", sa.JSON, nullable=False),
)
rewrites = sa.Table(
    "rewrites",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("status", sa.String, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
)
releases = sa.Table(
    "releases",
    metadata,
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("data", sa.JSON, nullable=False),
)
credited_jobs = sa.Table(
    "credited_jobs",
    metadata,
    _job_id(),
    sa.Column("credited_at", sa.Double, nullable=False, index=True),
    sa.Column("is_live", sa.Boolean, nullable=False),
    sa.Column("arm", sa.String),
    sa.Column("credit", sa.Double),
    sa.Column("blame", sa.JSON),
)
credits = sa.Table(
    "credits",
    metadata,
    _job_id(),
    sa.Column("step_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("asked", sa.String, nullable=False, index=True),
    sa.Column("found", sa.String),
    sa.Column("data", sa.JSON, nullable=False),
)
candidate_cases = sa.Table(
    "candidate_cases",
    metadata,
    sa.Column("job_id", sa.String, primary_key=True),
    sa.Column("status", sa.String, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
)
chores = sa.Table(
    "chores",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("taken_at", sa.Double, nullable=False),
)
