"""What a caller may say about a tuning campaign, and the part of it that may change at any time."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from acquire.data.columns import Kind
from acquire.errors import InputError
from acquire.loops.changes import SharedChanges, seconds_in, whole_number
from acquire.loops.tuning.running.commands import command_words
from acquire.loops.tuning.running.functions import function_name
from acquire.loops.tuning.settings import TuningSettings

MOST_WORKERS = 256

Objective = str | Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class TuningChanges(SharedChanges):
    command: str | Sequence[object] | None = None
    objective: Objective | None = None
    workers: int | None = None
    timeout: float | str | None = None
    early_stop: bool | None = None
    replicates: int | None = None

    def applied_to(self, settings: TuningSettings) -> TuningSettings:
        values = self.shared_values(settings, "regress")
        for name in ("workers", "replicates"):
            if (count := getattr(self, name)) is not None:
                values[name] = whole_number(f"--{name}", count, least=1)
        if values.get("workers", 1) > MOST_WORKERS:
            raise InputError(f"--workers {self.workers} is too many. Give at most {MOST_WORKERS}.")
        if values.get("replicates", 1) > 1 and settings.table:
            raise InputError("--replicates does not go with a table. Repeat its rows instead.")
        if self.timeout is not None:
            values["timeout"] = seconds_in("--timeout", self.timeout)
        if self.early_stop is not None:
            values["early_stop"] = bool(self.early_stop)
        ways = {"a command": self.command, "--objective": self.objective, "--simulate": settings.simulate}
        if len(given := [way for way, value in ways.items() if value]) > 1:
            raise InputError(f"Trials get their results in one way, and {' and '.join(given)} are given. Keep one.")
        if self.command:
            values |= {"command": command_words(self.command), "objective": None, "folder": os.getcwd()}
        if self.objective:
            values |= {"objective": function_name(self.objective), "command": None, "folder": os.getcwd()}
        if "folder" in values and os.path.isdir(settings.folder):
            # Trials run where the campaign was created, unless that folder is gone.
            del values["folder"]
        return replace(settings, **values)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What describes the space, beside its source. All but `require` and `descriptors` is settled at creation."""

    goals: Mapping[str, list[str]] = field(default_factory=dict)
    descriptors: Mapping[str, object] = field(default_factory=dict)
    id: str | None = None
    ignore: Sequence[str] | None = None
    types: Mapping[str, Kind] | None = None
    simulate: bool | None = None
    seed: int | None = None
