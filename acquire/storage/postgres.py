"""Connects to a PostgreSQL server. As with SQLite, one transaction writes at a time.

Nothing outlives a transaction, neither a setting, a lock nor a prepared statement, so a pooler such as PgBouncer may
give each one another connection.
"""

import re
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

from sqlalchemy import Connection, create_engine, text
from sqlalchemy.exc import DBAPIError

from acquire.errors import AcquireError, InputError
from acquire.notes import logger
from acquire.storage.backend import JSON_OPTIONS, ConnectionLost, Purpose, patience

_LOCK = int.from_bytes(b"acquire")
_TRANSIENT = re.compile(
    "starting up|shutting down|in recovery|not yet accepting|too many|slots are reserved|no more connections"
)
_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "30", "client_encoding": "utf8"}


class Postgres:
    path = None

    def __init__(self, location: str, name: str) -> None:
        self._name, self._has_connected = name, False
        # A machine that freezes while it writes must not hold the others up for good.
        self._settings = (
            f"SET LOCAL timezone = 'UTC'; SET LOCAL lock_timeout = {min(patience() * 1000, 2**31 - 1):.0f}; "
            "SET LOCAL idle_in_transaction_session_timeout = 120000"
        )
        try:
            self._engine = create_engine(
                "postgresql+psycopg://",
                connect_args={**_DEFAULTS, **connection_parameters(location, name), "prepare_threshold": None},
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
                    connection.exec_driver_sql(
                        f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {self._settings}"
                    )
                    number = None
                else:
                    connection.exec_driver_sql(self._settings)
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
        """Find out whether a commit succeeded though its connection dropped. Taking the lock waits for it to end."""
        try:
            with self._connected() as connection:
                connection.exec_driver_sql(self._settings)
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
                if not self._has_connected and not _TRANSIENT.search(_cause(error)):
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


def connection_parameters(location: str, name: str) -> dict[str, Any]:
    """Have libpq parse a URL, once what people leave unescaped in its user name, password and query is escaped."""
    from psycopg import ProgrammingError, pq
    from psycopg.conninfo import conninfo_to_dict

    keywords = "|".join(option.keyword.decode() for option in pq.Conninfo.get_defaults())
    address, *queries = re.split(rf"\?(?=(?:{keywords})=)", location.partition("://")[2], maxsplit=1)
    # An @ or a / belongs to the password up to the last @. Read as the host, it would show up in errors.
    if found := re.fullmatch(r"([^:/]*)(?::(.*))?@([^@]*)", address, re.DOTALL):
        address = f"{_escaped(found[1])}:{_escaped(found[2] or '')}@{found[3]}"
    pairs = (pair.partition("=") for query in queries for pair in query.split("&") if pair)
    query = "&".join(f"{key}={_escaped(v.replace('+', ' ') if key == 'options' else v)}" for key, _, v in pairs)
    try:
        return conninfo_to_dict(f"postgresql://{address}{'?' if query else ''}{query}")
    except (ProgrammingError, ValueError):  # libpq's message may quote the password.
        raise InputError(
            f"{name} is no URL, or has an unknown parameter. Write it like postgresql://USER:PASSWORD@HOST:5432/DATABASE."
        ) from None


def _escaped(part: str) -> str:
    return quote(unquote(part), safe="")


def _cause(error: DBAPIError) -> str:
    return (str(error.orig).strip().splitlines() or ["no reason given"])[0].rpartition("failed: ")[2]
