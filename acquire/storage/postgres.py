"""A PostgreSQL server. As with SQLite, one transaction writes at a time."""

import re
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote

from sqlalchemy import URL, Connection, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from acquire.errors import AcquireError, InputError
from acquire.notes import logger
from acquire.storage.backend import JSON_OPTIONS, ConnectionLost, Purpose, patience

_LOCK = int.from_bytes(b"acquire")
_PASSING = re.compile("starting up|shutting down|in recovery|not yet accepting|too many|slots are reserved")


class Postgres:
    path = None

    def __init__(self, location: str, name: str) -> None:
        self._name, self._has_connected, url = name, False, _url(location, name)
        # A machine that freezes while it writes must not hold the others up for good.
        waits = f"-c lock_timeout={patience() * 1000:.0f} -c idle_in_transaction_session_timeout=120000"
        options = f"-c timezone=UTC {waits} {url.query.get('options', '')}"
        defaults = {"connect_timeout": "10", "keepalives_idle": "30", "client_encoding": "utf8"}
        try:
            self._engine = create_engine(
                url.update_query_dict({**defaults, **url.query, "options": options}),
                isolation_level="READ COMMITTED",  # A writer must see what the last holder of the lock committed.
                pool_pre_ping=True,
                pool_size=1,
                max_overflow=-1,
                **JSON_OPTIONS,
            )
        except ImportError:
            raise InputError("PostgreSQL needs psycopg. Install acquire with the extra [postgres].") from None
        weakref.finalize(self, self._engine.dispose)

    def may_exist(self) -> bool:
        return True

    @contextmanager
    def transaction(self, purpose: Purpose) -> Iterator[Connection]:
        committing = None
        try:
            with self._connected() as connection, connection.begin():
                if purpose == "read":
                    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                    number = None
                else:
                    number = connection.scalar(text(f"SELECT pg_current_xact_id(), pg_advisory_xact_lock({_LOCK})"))
                yield connection
                committing = number
        except DBAPIError as error:
            if not error.connection_invalidated:
                message = f"{self._name}: {_cause(error)}. The last change was not stored; all before it are."
                raise AcquireError(message) from None
            if committing is None or not self._has_committed(committing):
                raise ConnectionLost(f"The connection to {self._name} keeps dropping ({_cause(error)}).") from None

    def _has_committed(self, number: object) -> bool:
        """After the connection dropped during the commit. Taking the lock waits for that to end."""
        try:
            with self._connected() as connection:
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_LOCK})"))
                query = text("SELECT pg_xact_status(CAST(:number AS xid8))")
                return bool(connection.scalar(query, {"number": str(number)}) == "committed")
        except DBAPIError as error:
            if "in the future" in _cause(error):  # A crash took the whole transaction.
                return False
            raise AcquireError(
                f"{self._name} failed during a commit ({_cause(error)}). See `acquire status`."
            ) from None

    def _connected(self) -> Connection:
        deadline, pause = time.monotonic() + patience(), 0.05
        while True:
            try:
                connection, self._has_connected = self._engine.connect(), True
            except DBAPIError as error:
                if not self._has_connected and not _PASSING.search(_cause(error)):
                    raise InputError(f"{self._name} cannot be opened ({_cause(error)}). Check --db.") from None
                if time.monotonic() > deadline:
                    raise AcquireError(
                        f"{self._name} has not answered for {patience():g} s ({_cause(error)}). "
                        "What was acknowledged is stored. Once it is back, run `acquire resume`."
                    ) from None
                if pause == 0.8:
                    logger.warning("%s does not answer. Trying again for up to %g s.", self._name, patience())
                time.sleep(min(pause, 2))
                pause *= 2
            else:
                return connection


def _url(location: str, name: str) -> URL:
    # An @ or a / that nobody escaped is part of the password. Read as the host, it would show up in errors.
    location = re.sub(r"[?&](user|password)=[^&]*", lambda m: m[0].replace("@", "%40"), location)
    escaped = re.sub(
        r"(?<=://)([^:/@]*):(.*)@", lambda m: f"{m[1]}:{quote(unquote(m[2]), safe='')}@", location, count=1
    )
    try:
        return make_url(escaped).set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        raise InputError(f"{name} is no URL. Write it like postgresql://USER:PASSWORD@HOST:5432/DATABASE.") from None


def _cause(error: DBAPIError) -> str:
    return (str(error.orig).strip().splitlines() or ["no reason given"])[0].rpartition("failed: ")[2]
