"""Brings a database to the current format, in one transaction. A file is backed up first."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from acquire.errors import AcquireError, InputError
from acquire.notes import note
from acquire.storage import migrations
from acquire.storage.tables import metadata


def stored_revision(connection: Connection, name: str) -> str | None:
    """Return the revision, or None for an empty database. Another program's, or a newer acquire's, is refused."""
    tables = inspect(connection).get_table_names()
    # A server's database may be shared with other programs, as long as no names clash.
    is_shared = connection.dialect.name != "sqlite"
    if not tables or (is_shared and {migrations.VERSION_TABLE, *metadata.tables}.isdisjoint(tables)):
        return None
    if migrations.VERSION_TABLE not in tables:
        raise InputError(f"{name} is another program's database, not acquire's. Name another with --db.")
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {migrations.VERSION_TABLE}"))
    if revision not in migrations.REVISIONS:
        raise InputError(f"{name} was written by a newer acquire (format {revision}). Upgrade acquire to open it.")
    return revision


def upgrade(connection: Connection, name: str, path: Path | None) -> None:
    """Apply the missing revisions. `connection` holds the write lock, and on SQLite has foreign keys off."""
    from alembic import command
    from alembic.config import Config

    revision = stored_revision(connection, name)
    if revision == migrations.REVISIONS[-1]:
        return
    if revision and path:
        backup = path.with_name(f"{path.name}.format-{revision}.bak")
        _copy_while_locked(path, backup)
        note(f"Upgrading {name} to this version's format. The old file is kept as {backup.name}.")
    config = Config(attributes={"connection": connection, "version_table": migrations.VERSION_TABLE})
    config.set_main_option("script_location", str(Path(migrations.__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
    if connection.dialect.name == "sqlite" and connection.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise AcquireError(f"{name} was not upgraded, because some of its rows would have lost their parents.")


def _copy_while_locked(path: Path, backup: Path) -> None:
    # Closing a plain file handle would drop this process's locks on the database, so SQLite does the reading.
    partial = backup.with_suffix(".tmp")
    partial.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(partial)) as copy:
        source.backup(copy)
    partial.replace(backup)
