"""Changes nothing. Stores made before the tables of evaluation existed carry this revision."""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass
