"""Create the tables of documents."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "collections",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("folder", sa.String, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("manifest", sa.Text, nullable=False),
    )
    op.create_table(
        "files",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("collection", sa.String, nullable=False),
        sa.Column("name", sa.String),
        sa.Column("origin", sa.String),
        sa.Column("digest", sa.String),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("groups", sa.Text),
        sa.Column("metadata", sa.Text, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
    )
    op.create_index("files_name", "files", ["collection", "name"], unique=True)
    op.create_index("files_origin", "files", ["collection", "origin"], unique=True)
    op.create_index("files_digest", "files", ["collection", "digest"])
    op.create_table(
        "documents",
        sa.Column("segment", sa.String, primary_key=True),
        sa.Column("ordinal", sa.Integer, primary_key=True),
        sa.Column("collection", sa.String, nullable=False),
        sa.Column("changed", sa.BigInteger, nullable=False),
        sa.Column("id", sa.String),
        sa.Column("file_id", sa.String),
        sa.Column("revision", sa.String),
        sa.Column("title", sa.Text),
        sa.Column("passages", sa.Integer, nullable=False),
        sa.Column("groups", sa.Text),
        sa.Column("own_metadata", sa.Text),
        sa.Column("metadata", sa.Text),
    )
    op.create_index("documents_id", "documents", ["collection", "id"], unique=True)
    op.create_index("documents_changed", "documents", ["collection", "changed"])
    op.create_index("documents_file", "documents", ["file_id"])
    op.create_table(
        "document_tables",
        sa.Column("collection", sa.String, primary_key=True),
        sa.Column("document_id", sa.String, primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("outline", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "embeddings",
        sa.Column("collection", sa.String, primary_key=True),
        sa.Column("document_id", sa.String, primary_key=True),
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )
    op.create_index("embeddings_key", "embeddings", ["key"])
