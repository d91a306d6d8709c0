"""Create the table of trained models."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004_evaluation"


def upgrade() -> None:
    op.create_table(
        "trained_models",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("card", sa.JSON, nullable=False),
        sa.Column("config", sa.LargeBinary, nullable=False),
        sa.Column("weights", sa.LargeBinary, nullable=False),
        sa.Column("examples", sa.LargeBinary, nullable=False),
    )
