"""Bringing a store's schema up to date."""

from importlib.resources import files

from sqlalchemy import Connection, column, func, inspect, select, table

from store.errors import StoreError
from store.schema import VERSION_TABLE

_ADVISORY_LOCK = int.from_bytes(b"eqloop")


def stored_version(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))


def upgrade(connection: Connection) -> None:
    """Migrates inside the caller's write transaction, so a crash leaves the old schema whole."""
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    if connection.dialect.name == "postgresql":  # SQLite's write transaction is already exclusive.
        connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("store.migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    version = stored_version(connection)
    if version is not None and version not in known:
        raise StoreError(f"This store was written by a newer eqloop (schema {version}). Upgrade eqloop.")
    command.upgrade(config, "head")
