"""Opens a database, and hands out transactions on it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from acquire.errors import InputError, without_passwords
from acquire.storage import migrations
from acquire.storage.backend import Backend, retried
from acquire.storage.health import health
from acquire.storage.postgres import Postgres
from acquire.storage.records import Json
from acquire.storage.sqlite import Sqlite
from acquire.storage.store import Memory, Store
from acquire.storage.upgrade import stored_revision, upgrade

Location = str | os.PathLike[str] | None


class Database:
    """A SQLite or PostgreSQL database. `name` has no password, and `path` is None unless it is a file."""

    def __init__(self, location: Location) -> None:
        location = os.fspath(location or os.environ.get("ACQUIRE_DB") or "acquire.db")
        is_server = re.match(r"postgres(ql)?(\+\w+)?://", location, re.IGNORECASE)
        self.name = without_passwords(location)
        self._backend: Backend = (Postgres if is_server else Sqlite)(location, self.name)
        self.path, self.lasts = self._backend.path, bool(is_server or self._backend.path)
        self._is_current, self._memory = False, Memory()

    @retried
    def exists(self) -> bool:
        """Return whether acquire has stored anything here. An older format is upgraded on the way."""
        if not self._is_current and self._backend.may_exist():
            with self._backend.transaction("read") as connection:
                revision = stored_revision(connection, self.name)
            self._is_current = revision == migrations.REVISIONS[-1]
            if revision and not self._is_current:
                self._upgrade()
        return self._is_current

    @contextmanager
    def read(self) -> Iterator[Store]:
        """Open a consistent view."""
        if not self.exists():
            raise InputError(
                f"There is no campaign in {self.name}. Start one with `acquire run` or `tune`, or check --db."
            )
        with self._backend.transaction("read") as connection:
            yield Store(connection, self._memory)

    @contextmanager
    def write(self) -> Iterator[Store]:
        """Open the only writing transaction. When the block ends, its changes are on disk, all or none."""
        if not self.exists():
            self._upgrade()
        with self._backend.transaction("write") as connection:
            yield Store(connection, self._memory)

    def health(self) -> Json:
        """Check the database without changing it."""
        return health(self._backend, self.name)

    def _upgrade(self) -> None:
        with self._backend.transaction("upgrade") as connection:
            upgrade(connection, self.name, self.path)
        self._is_current = True
