"""What a caller may say about a tuning campaign, and the part of it that may change at any time."""

import json
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from acquire.data.pools.column_types import Kind
from acquire.errors import InputError
from acquire.loops.core.options import SharedChanges, name_list, seconds_in, whole_number
from acquire.loops.core.processes import command_words
from acquire.loops.tuning.fidelity.levels import Fidelity
from acquire.loops.tuning.runner.command_worker import check_metrics
from acquire.loops.tuning.runner.function_worker import function_name
from acquire.loops.tuning.settings import TuningSettings
from acquire.spaces.read import builtin
from acquire.spaces.rules.contexts import read_given
from acquire.storage.records import Json

MOST_WORKERS, MOST_IN_A_BATCH = 256, 1000

Objective = str | Callable[..., Any]


def refuse_large_batch(size: int) -> None:
    if size > MOST_IN_A_BATCH:
        raise InputError(f"--batch {size} is too many. Ask for at most {MOST_IN_A_BATCH:,} trials at once.")


def rules_in(**given: Any) -> Json:
    """Put the keywords `forbid`, `at_most`, `shared`, `context`, `match` and `weights` in the form that is stored."""
    rules = {key: builtin(value) for key, value in given.items() if value is not None}
    try:
        json.dumps(rules, allow_nan=False)
        if "shared" in rules:
            rules["shared"] = name_list(rules["shared"])
        if not isinstance(context := rules.get("context", {}), dict):
            pairs = [str(text).partition("=") for text in ([context] if isinstance(context, str) else context)]
            rules["context"] = {name: values or None for names, _, values in pairs for name in name_list(names)}
    except (TypeError, ValueError) as error:
        raise InputError(f"A rule cannot be read ({error}). Give lists and dicts of text and finite numbers.") from None
    return rules


@dataclass(frozen=True, kw_only=True)
class TuningChanges(SharedChanges):
    command: str | Sequence[object] | None = None
    objective: Objective | None = None
    workers: int | None = None
    timeout: float | str | None = None
    time: float | str | None = None
    metrics: str | os.PathLike[str] | None = None
    early_stop: bool | None = None
    replicates: int | None = None
    given: Mapping[str, object] | None = None
    """For the next batch, and not stored."""

    def applied_to(self, settings: TuningSettings) -> TuningSettings:
        if self.given:
            read_given(settings.space, self.given, is_bounded=not settings.table)
        values = self.shared_values(settings, "regress")
        values["missing"] = self.marks(settings.missing)
        refuse_large_batch(values.get("batch", 1))
        for name in ("workers", "replicates"):
            if (count := getattr(self, name)) is not None:
                values[name] = whole_number(f"--{name}", count, least=1)
        if values.get("workers", 1) > MOST_WORKERS:
            raise InputError(f"--workers {self.workers} is too many. Give at most {MOST_WORKERS}.")
        if values.get("replicates", 1) > 1 and settings.table:
            raise InputError("--replicates does not go with a table. Repeat its rows instead.")
        if self.timeout is not None:
            values["timeout"] = seconds_in("--timeout", self.timeout)
        if self.time is not None:
            values["time"] = seconds_in("--time", self.time)
        if self.metrics is not None or self.objective:
            values["metrics"] = os.fspath(self.metrics or "") or None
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
        settings = replace(settings, **values)
        if settings.time and not settings.command and not settings.objective:
            raise InputError("--time limits the trials that acquire runs. Give a command after --, or --objective.")
        check_metrics(settings)
        if Fidelity.of(settings.space):
            if settings.replicates > 1:
                raise InputError("--replicates does not go with a fidelity. Drop one of the two.")
            # Random, or a campaign that takes a deleted one's name and id would load its checkpoints.
            settings = replace(settings, checkpoints=settings.checkpoints or f"checkpoints-{secrets.token_hex(4)}")
        return settings


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What describes the space, beside its source.

    `require`, `results`, `rules`, `descriptors` and `learn_from` may change.
    """

    goals: Mapping[str, list[str]] = field(default_factory=dict)
    results: Mapping[str, object] = field(default_factory=dict)
    rules: Json = field(default_factory=dict)
    descriptors: Mapping[str, object] = field(default_factory=dict)
    learn_from: object = None
    id: str | None = None
    ignore: Sequence[str] | None = None
    types: Mapping[str, Kind] | None = None
    simulate: bool | None = None
    seed: int | None = None
    sheet: str | None = None
