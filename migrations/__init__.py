"""Alembic migrations, shipped as store.migrations."""
