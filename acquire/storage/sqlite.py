"""Connects to a SQLite file, or to a database in memory."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from threading import RLock

from sqlalchemy import URL, Connection, NullPool, StaticPool, create_engine, make_url
from sqlalchemy.exc import DBAPIError

from acquire.errors import AcquireError, InputError
from acquire.storage.backend import JSON_OPTIONS, Purpose, damaged, patience

# The journal is the rollback one, as WAL fails on network folders. EXTRA also syncs its removal.
_SYNCHRONOUS = "EXTRA"


class Sqlite:
    """A SQLite database. Its file is created by the first write, so input that is refused leaves none behind."""

    def __init__(self, location: str, name: str) -> None:
        self._name, self.path = name, _path(location, name)
        self._has_existed = False
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path or ":memory:")),
            # The driver's own transactions start too late to guard a read, so BEGIN is sent by hand.
            connect_args={"timeout": patience(), "isolation_level": None, "check_same_thread": False},
            poolclass=NullPool if self.path else StaticPool,
            **JSON_OPTIONS,
        )
        # In memory there is one connection, which the threads that run trials must take in turns.
        self._lock: AbstractContextManager[object] = nullcontext() if self.path else RLock()

    def may_exist(self) -> bool:
        return self.path is not None and self.path.exists()

    @contextmanager
    def transaction(self, purpose: Purpose) -> Iterator[Connection]:
        if self._is_gone():  # Connecting would make an empty file in its place.
            raise self._moved()
        try:
            with self._lock, self._engine.begin() as connection:
                self._has_existed = self.path is not None
                if purpose != "read":
                    # Alembic alters a table by dropping it, which would take the child rows along.
                    connection.exec_driver_sql(f"PRAGMA foreign_keys = {int(purpose == 'write')}")
                    connection.exec_driver_sql(f"PRAGMA synchronous = {_SYNCHRONOUS}")
                connection.exec_driver_sql("BEGIN" if purpose == "read" else "BEGIN IMMEDIATE")
                yield connection
        except DBAPIError as error:
            raise self._explained(error) from error

    def _is_gone(self) -> bool:
        return self._has_existed and not self.may_exist()

    def _moved(self) -> AcquireError:
        return AcquireError(
            f"{self._name} was moved, renamed or deleted while in use. The last change was not stored; all before it "
            "are in that file. Put it back or name its new place with --db, and run `acquire resume`."
        )

    def _explained(self, error: DBAPIError) -> AcquireError:
        if self._is_gone() or getattr(error.orig, "sqlite_errorcode", 0) == sqlite3.SQLITE_READONLY_DBMOVED:
            return self._moved()
        code, name = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF, self._name
        if code == sqlite3.SQLITE_NOTADB:
            return InputError(f"{name} is not an acquire database, or is damaged. Name another file with --db.")
        if code == sqlite3.SQLITE_CANTOPEN:
            return InputError(f"{name} cannot be opened. Check that you may read and write it and its folder.")
        if code == sqlite3.SQLITE_CORRUPT:
            return damaged(name, error.orig)
        advice = {
            sqlite3.SQLITE_BUSY: f"Another program has held it for {patience():g} s. Close that, and try again.",
            sqlite3.SQLITE_FULL: "Free some space, and try again.",
            sqlite3.SQLITE_IOERR: "Check that its disk is there and is not full, and try again.",
            sqlite3.SQLITE_READONLY: "Make it and its folder writable, or `acquire copy` the campaign elsewhere.",
        }.get(code, "")
        return AcquireError(
            f"{name}: {error.orig}. The last change was not stored; all before it are. {advice}".strip()
        )


def _path(location: str, name: str) -> Path | None:
    """Return the file that a location names, or None for a database in memory."""
    if "://" in location:
        scheme = location.partition("://")[0]
        if scheme not in ("sqlite", "sqlite+pysqlite"):
            raise InputError(f"--db takes a file, or a sqlite:/// or postgresql:// URL; {scheme} is not supported.")
        if not re.match(r"[^/]+://(/|$)", location):
            raise InputError(f"--db {scheme}://... names a host, and SQLite has none. Write sqlite:///FILE.")
        location = make_url(location).database or ":memory:"
    if location == ":memory:":
        return None
    path = Path(os.path.expanduser(location)).resolve()
    if not os.path.exists(path) and re.search(r"(^|\s)(host|dbname|password)=|^[^/\\:]{2,}:[^\\]*@", location):
        raise InputError("That database looks like a server. Write it like postgresql://USER:PASSWORD@HOST/DATABASE.")
    if path.is_dir():
        raise InputError(f"{name} is a folder. Give --db a file, such as {Path(name) / 'acquire.db'}.")
    if not path.parent.is_dir():
        raise InputError(f"The folder of {name} does not exist. Create it, or name another file with --db.")
    return path
