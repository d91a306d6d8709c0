"""Alembic migrations. A released revision never changes."""
