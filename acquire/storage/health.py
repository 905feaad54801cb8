"""Checks a database without changing it: nothing is created, and an older format is not upgraded."""

import os
import sqlite3
from pathlib import Path

from sqlalchemy import Connection, func, select, text

from acquire.storage import migrations
from acquire.storage.backend import Backend, damaged
from acquire.storage.records import Json
from acquire.storage.tables import campaigns
from acquire.storage.upgrade import stored_revision


def health(backend: Backend, name: str) -> Json:
    """Describe the database, or raise what any command would. `format` is None if acquire has stored nothing."""
    found: Json = {"kind": "sqlite", "version": sqlite3.sqlite_version, "format": None, "campaigns": 0}
    found |= {"latest_format": migrations.REVISIONS[-1], "writable": _may_write(backend.path)}
    if not backend.may_exist():
        return found
    with backend.transaction("read") as connection:
        found["format"] = revision = stored_revision(connection, name)
        if revision:
            found["campaigns"] = connection.scalar(select(func.count()).select_from(campaigns))
        if connection.dialect.name != "sqlite":
            return found | _of_server(connection, has_tables=bool(revision))
        if (verdict := connection.scalar(text("PRAGMA quick_check(1)"))) != "ok":
            raise damaged(name, " ".join(verdict.split()))
        if orphan := connection.execute(text("PRAGMA foreign_key_check")).first():
            raise damaged(name, f"a row of {orphan[0]} has no parent in {orphan[2]}")
    return found


def _may_write(path: Path | None) -> bool:
    """SQLite writes its journal beside the file."""
    return path is None or all(os.access(place, os.W_OK) for place in (path, path.parent) if place.exists())


def _of_server(connection: Connection, *, has_tables: bool) -> Json:
    right = "has_table_privilege('answers', 'INSERT')"
    right = right if has_tables else "has_schema_privilege(current_schema(), 'CREATE')"
    takes_writes = "NOT pg_is_in_recovery() AND current_setting('default_transaction_read_only') = 'off'"
    query = f"SELECT current_setting('server_version'), {right} AND {takes_writes}"
    version, is_writable = connection.execute(text(query)).one()
    return {"kind": "postgresql", "version": version, "writable": bool(is_writable)}
