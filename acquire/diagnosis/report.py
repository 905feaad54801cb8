"""Gathers the doctor's findings. A part that fails is reported, and the others still run."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from acquire.diagnosis import installation
from acquire.errors import AcquireError, without_passwords
from acquire.settings import Json
from acquire.storage.database import Database, Location

Part = TypeVar("Part")

_SECRET_NAME = re.compile("KEY|TOKEN|PASSWORD|SECRET")
_SHORTEST_SECRET = 8  # A shorter value, such as 1 or false, is a setting.


def diagnose(db: Location) -> Json:
    problems: list[str] = []

    def part(name: str, find: Callable[[], Part]) -> Part | None:
        try:
            return find()
        except Exception as error:  # A broken installation may raise anything.
            cause = str(error) if isinstance(error, AcquireError) else f"{type(error).__name__}: {error}"
            problems.append(f"{name}: {cause}")
            return None

    packages, extras = part("packages", installation.packages) or ({}, {})
    problems += [f"packages: {name} is not installed." for name, version in packages.items() if version is None]
    database = part("database", lambda: Database(db).health())
    if database and not database["writable"]:
        problems.append("database: it cannot be written to, so no answer can be stored.")
    build, devices = part("torch", _torch) or (None, [])
    problems += _device_problems(devices)
    found = {"ok": not problems, "problems": problems, "system": installation.system(), "packages": packages}
    found |= {"extras": extras, "environment": installation.environment(), "database": database}
    shareable: Json = _shareable(found | {"torch": build, "devices": devices})
    return shareable


def _torch() -> tuple[Json, list[Json]]:
    from acquire.diagnosis import device_checks

    return device_checks.torch_build(), device_checks.check_devices()


def _device_problems(devices: list[Json]) -> Iterator[str]:
    for device in devices:
        failures = {"A small product": device["error"], **device["failed_fast_paths"]}
        failures |= {f"The check {check['check']!r}": check["error"] for check in device["checks"]}
        yield from (f"{device['device']}: {what} failed ({cause})." for what, cause in failures.items() if cause)


def _shareable(value: Any) -> Any:
    """Take secrets and the home folder out of every text, as an error from any library may quote them."""
    if isinstance(value, dict):
        return {key: _shareable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shareable(item) for item in value]
    if not isinstance(value, str):
        return value
    for name, secret in os.environ.items():
        if _SECRET_NAME.search(name.upper()) and len(secret) >= _SHORTEST_SECRET:
            value = value.replace(secret, "***")
    value = re.sub(r"(://\S*?)\?\S+", r"\1?***", without_passwords(value))  # A query may hold a key, by any name.
    return value.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")
