"""Opens a database, and hands out transactions on it."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from threading import RLock

from sqlalchemy import URL, Connection, NullPool, StaticPool, create_engine, make_url
from sqlalchemy.exc import DBAPIError

from acquire.errors import AcquireError, InputError
from acquire.storage import migrations
from acquire.storage.store import Store
from acquire.storage.upgrade import stored_revision, upgrade

Location = str | os.PathLike[str] | None

_BUSY_SECONDS = 120


class Database:
    """The file is created by the first write, so input that is refused leaves none behind."""

    def __init__(self, location: Location) -> None:
        self.name = os.fspath(location or os.environ.get("ACQUIRE_DB") or "acquire.db")
        self.path = _sqlite_path(self.name)
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path or ":memory:")),
            # The driver's own transactions start too late to guard a read, so BEGIN is sent by hand.
            connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None, "check_same_thread": False},
            poolclass=NullPool if self.path else StaticPool,
            json_serializer=partial(json.dumps, allow_nan=False),
        )
        self._is_current = False
        # In memory there is one connection, which the threads that run trials must take in turns.
        self._turn: AbstractContextManager[object] = nullcontext() if self.path else RLock()

    def exists(self) -> bool:
        """Whether acquire has stored anything here. An older format is upgraded on the way."""
        if not self._is_current and self.path and self.path.exists():
            with self._transaction("BEGIN") as connection:
                revision = stored_revision(connection, self.name)
            self._is_current = revision == migrations.REVISIONS[-1]
            if revision and not self._is_current:
                self._upgrade()
        return self._is_current

    @contextmanager
    def read(self) -> Iterator[Store]:
        """A consistent view."""
        if not self.exists():
            raise InputError(
                f"There is no campaign in {self.name}. Start one with `acquire run` or `tune`, or check --db."
            )
        with self._transaction("BEGIN") as connection:
            yield Store(connection)

    @contextmanager
    def write(self) -> Iterator[Store]:
        """The only writer until the block ends. Its changes are on disk by then, all or none."""
        if not self.exists():
            self._upgrade()
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield Store(connection)

    def _upgrade(self) -> None:
        with self._transaction("BEGIN IMMEDIATE", foreign_keys=False) as connection:
            upgrade(connection, self.name, self.path)
        self._is_current = True

    @contextmanager
    def _transaction(self, begin: str, *, foreign_keys: bool = True) -> Iterator[Connection]:
        try:
            with self._turn, self._engine.begin() as connection:
                connection.exec_driver_sql(f"PRAGMA foreign_keys = {int(foreign_keys)}")
                # The rollback journal, as WAL fails on network folders. EXTRA also syncs its removal.
                connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
                connection.exec_driver_sql(begin)
                yield connection
        except DBAPIError as error:
            raise self._explained(error) from error

    def _explained(self, error: DBAPIError) -> AcquireError:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return InputError(f"{self.name} is not an acquire database. Name another file with --db.")
        if code == sqlite3.SQLITE_CANTOPEN:
            return InputError(f"{self.name} cannot be opened. Check that you may read and write it and its folder.")
        return AcquireError(f"{self.name}: {error.orig}. The last change was not stored.")


def _sqlite_path(name: str) -> Path | None:
    """None for a database in memory."""
    if "://" in name:
        scheme = name.partition("://")[0]
        if scheme not in ("sqlite", "sqlite+pysqlite"):
            raise InputError(f"--db takes a file or a sqlite:/// URL; {scheme} is not supported. Name a file.")
        if not re.match(r"[^/]+://(/|$)", name):
            raise InputError(f"--db {scheme}://... names a host, and SQLite has none. Write sqlite:///FILE.")
        name = make_url(name).database or ":memory:"
    if name == ":memory:":
        return None
    path = Path(os.path.expanduser(name)).resolve()
    if path.is_dir():
        raise InputError(f"{name} is a folder. Give --db a file, such as {Path(name) / 'acquire.db'}.")
    if not path.parent.is_dir():
        raise InputError(f"The folder of {name} does not exist. Create it, or name another file with --db.")
    return path
