"""Declares what differs between kinds of database, and retries when a connection drops."""

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from pathlib import Path
from typing import Any, Literal, ParamSpec, Protocol, TypeVar

from sqlalchemy import Connection

from acquire.errors import AcquireError, InputError

Purpose = Literal["read", "write", "upgrade"]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_ATTEMPTS = 8


class Backend(Protocol):
    @property
    def path(self) -> Path | None: ...

    def may_exist(self) -> bool: ...

    def transaction(self, purpose: Purpose) -> AbstractContextManager[Connection]:
        """Open a consistent view. Unless it only reads, it is the only writer, and is durable once it ends."""


class ConnectionLost(AcquireError):
    """The connection dropped, and nothing of the transaction was stored."""


def retried(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Repeat a function whose connection drops. Its work up to the end of its transaction must be safe to repeat."""

    @wraps(function)
    def again(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        for _ in range(_ATTEMPTS):
            try:
                return function(*args, **kwargs)
            except ConnectionLost as error:
                message = str(error)
        raise AcquireError(message)  # Not ConnectionLost, or a caller would repeat work that was stored.

    return again


def patience() -> float:
    """Return the seconds to wait for a lock, or for a server to come back."""
    try:
        return max(float(os.environ.get("ACQUIRE_DB_WAIT") or 60), 0.001)
    except ValueError:
        raise InputError("ACQUIRE_DB_WAIT must be a number of seconds. Correct or unset it.") from None


def damaged(name: str, cause: object) -> AcquireError:
    return AcquireError(f"{name} is damaged ({cause}), and was left as it is. Restore it from a copy.")


def _dumps(value: object) -> str:
    return json.dumps(value, allow_nan=False)


def _loads(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise damaged("The database", "a stored value cannot be read") from None


JSON_OPTIONS = {"json_serializer": _dumps, "json_deserializer": _loads}
