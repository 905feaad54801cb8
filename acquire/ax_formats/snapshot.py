"""A space and its trials as an Ax experiment, and back. Importing this takes seconds."""

import json
import logging
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sympy
import torch
from botorch.acquisition.multi_objective import logei

from acquire.data.files.read import decode, file_bytes
from acquire.errors import AcquireError, InputError, counted
from acquire.notes import note
from acquire.spaces.axes import OrderedAxis
from acquire.spaces.parameters import Choice, Parameter, Point, Range, Value, is_number, value_text
from acquire.spaces.read_results import FAILED
from acquire.spaces.space import Space

Attached = tuple[Point, str, Mapping[str, float]]
"""A trial's parameters, state and results."""

_MOST_LISTED_STEPS = 1000
_INACTIVE = "acquire_inactive_parameters"
_SCORE = "weighted_score"


class _PlainSpace(Space):
    """Has `tracked` results, which Ax records and does not improve."""

    tracked: list[str]

    @cached_property
    def targets(self) -> list[str]:
        return list(dict.fromkeys([*self.signs, *self.tracked]))


@contextmanager
def quietly() -> Iterator[None]:
    """Ax logs each step, from its import on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


with quietly():
    from ax.api.client import Client
    from ax.core import Arm, ChoiceParameter, Experiment, FixedParameter, ParameterType, RangeParameter, SearchSpace
    from ax.core.parameter_constraint import ParameterConstraint
    from ax.exceptions.core import AxError


def aliases(space: Space) -> dict[str, str]:
    """Ax reads names with SymPy, which fails on `Yield (%)`, `lambda` or `E`. They become `Yield_` and so on."""
    names, found = [*space.parameters, *space.targets], dict[str, str]()
    for name in names:
        alias = name
        if not (name.isascii() and name.isidentifier() and _is_free(name)):
            alias = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") + "_"
            alias = alias if alias[0].isalpha() else f"x{alias}"
            while alias in names or alias in found.values():
                alias += "x"
        found[name] = alias
    return found


def with_plain_goals(space: Space, trials: Sequence[Attached]) -> tuple[Space, Sequence[Attached]]:
    """Give Ax the distance from each window, or the score of a compromise, as results of their own to improve."""
    if not space.match and not space.is_weighted:
        return space, trials
    scales = space.scales(found for point, state, found in trials if state == "done" and space.allows(point))
    distances = {name: f"{name}_distance" for name in space.match}

    def derived(results: Mapping[str, float]) -> dict[str, float]:
        if space.is_weighted:
            return {_SCORE: space.compromise(results, scales)} if results.keys() >= space.signs.keys() else {}
        return {key: -space.gain(name, results[name]) for name, key in distances.items() if name in results}

    if space.is_weighted:
        goals = {"minimize": [], "maximize": [_SCORE]}
    else:
        goals = {"minimize": [*space.minimize, *distances.values()]}
    plain = _PlainSpace(**space.model_dump() | goals | {"match": {}, "weights": {}}, tracked=space.targets)
    return plain, [(point, state, {**results, **derived(results)}) for point, state, results in trials]


def suggestions(space: Space, trials: Sequence[Attached], count: int, seed: int, device: torch.device) -> list[Point]:
    # Otherwise BoTorch compiles C++ for a minute, and waits for ever on the lock of a compile that was killed.
    logei._load_attempted = True
    space, trials = with_plain_goals(space, trials)
    names = aliases(space)
    with quietly(), torch.enable_grad():
        try:
            client = _client("acquire", space, trials, seed)
            # The start-up trials are ours. Ax would begin with its own, whatever is attached.
            client.configure_generation_strategy(
                initialization_budget=0,
                initialize_with_center=False,
                torch_device=str(device) if device.type == "cuda" else None,
            )
            found = client.get_next_trials(count).values()
        except (AxError, ValueError) as error:
            raise AcquireError(f"Ax could not choose ({error}). Carry on with --strategy ei.") from None
    return [{name: _ours(p, point[names[name]]) for name, p in _relaxed(space).items()} for point in found]


def experiment_of(space: Space, trials: Sequence[Attached]) -> Any:
    return _client("acquire", space, trials, 0)._experiment


def snapshot_bytes(name: str, space: Space, trials: Sequence[Attached]) -> bytes:
    if space.rules or space.shared or space.contexts:
        note("Ax has no `forbid`, `at_most`, `shared` or `context`, so the snapshot's space leaves them out.")
    space, trials = with_plain_goals(space, trials)
    with quietly(), tempfile.TemporaryDirectory() as folder:
        _client(name, space, trials, None).save_to_json_file(str(path := Path(folder) / "snapshot.json"))
        content = path.read_text()
    names = aliases(space)
    results = [{names.get(name): value for name, value in found.items()} for _, _, found in trials]
    content = json.dumps(json.loads(content, object_hook=partial(_unrounded, results)))
    if renamed := [f"{name!r} is {alias}" for name, alias in names.items() if name != alias]:
        note(f"Ax cannot read some names, so in the snapshot {', '.join(renamed)}.")
    return content.encode()


def _unrounded(results: Sequence[Mapping[Any, float]], node: dict[str, Any]) -> dict[str, Any]:
    """Ax saves results to 10 decimals, which would make 0 of a small one. It reads 15, with an exponent."""
    if node.get("__type") != "DataFrame" or not (columns := json.loads(node["value"])).pop("mean", None):
        return node
    means = (
        f'"{row}":{results[trial][columns["metric_name"][row]]:.15e}' for row, trial in columns["trial_index"].items()
    )
    return node | {"value": json.dumps(columns)[:-1] + ',"mean":{' + ",".join(means) + "}}"}


def finished_trials(source: Any, space: Space) -> list[dict[str, object]]:
    """The completed and failed trials of a client, or of a snapshot's file, under our names."""
    with quietly():
        try:
            client = _loaded(source) if isinstance(source, Path) else source
            table = client.summarize()
        except (AxError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{source} is no snapshot that Ax can load ({error!r:.200}). Save it again.") from None
    names, experiment = aliases(space), client._experiment
    theirs = dict(experiment.optimization_config.objective.metric_weights) if experiment.optimization_config else {}
    for name, sign in space.signs.items():
        if name not in space.match and sign * theirs.get(names[name], theirs.get(name, sign)) < 0:
            raise InputError(f"Ax was to {'minimize' if sign > 0 else 'maximize'} {name!r}, unlike this campaign.")
    table = table.rename(columns={alias: name for name, alias in names.items() if name not in table})
    rows = []
    for row in table.to_dict("records"):
        cells = {name: row[name] for name in [*space.parameters, *space.targets] if name in row and pd.notna(row[name])}
        for name in experiment.trials[row["trial_index"]].run_metadata.get(_INACTIVE, ()):
            cells.pop(name, None)
        if row["trial_status"] == "FAILED":
            rows.append(cells | {"id": row["trial_index"], space.targets[0]: FAILED})
        elif row["trial_status"] == "COMPLETED":
            rows.append(cells | {"id": row["trial_index"]})
    if len(rows) < len(table):
        note(f"Left out {counted(len(table) - len(rows), 'trial')} with no final result.")
    return rows


def _loaded(path: Path) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        # As plain ASCII, which is all that Ax reads in every locale.
        (plain := Path(folder) / "snapshot.json").write_text(json.dumps(json.loads(decode(file_bytes(path)))))
        return Client.load_from_json_file(str(plain))


def _is_free(name: str) -> bool:
    try:
        return isinstance(sympy.sympify(name), sympy.Symbol) and "__" not in name
    except sympy.SympifyError:
        return False


def _client(title: str, space: Space, trials: Sequence[Attached], seed: int | None) -> Any:
    """Conditions are flattened: an inactive parameter stands in the middle of its range."""
    names = aliases(space)
    parameters = {}
    for name, parameter in _relaxed(space).items():
        try:
            parameters[name] = _parameter(names[name], parameter)
        except AxError as error:
            raise InputError(f"Ax cannot hold the parameter {name!r} ({error}). Give it another unit.") from None
    constraints = []
    for linear in space.linear:
        terms = " + ".join(f"{weight!r} * {names[name]}" for name, weight in linear.weights.items())
        # Ax takes no constraint on a log scale, and would apply one to inactive parameters too.
        if all(not getattr(parameters[n], "log_scale", True) and not space.parameters[n].when for n in linear.weights):
            kind, relation = ("equality", "==") if linear.relation == "==" else ("inequality", "<=")
            constraints.append(ParameterConstraint(**{kind: f"{terms} {relation} {linear.bound!r}"}))
    experiment = Experiment(SearchSpace(list(parameters.values()), constraints), name=title)
    client = Client(random_seed=seed)
    client.set_experiment(experiment)
    requirements = [
        f"{names[name]} {'<=' if weight > 0 else '>='} {need.bound / weight!r}"
        for need in space.requirements
        for name, weight in need.weights.items()
        if name not in space.signs
    ]
    client.configure_optimization(", ".join(f"{'-' * (s < 0)}{names[n]}" for n, s in space.signs.items()), requirements)
    for point, state, results in trials:
        values = {names[n]: _theirs(p, point.get(n, _middle(p))) for n, p in _relaxed(space).items()}
        try:
            trial = experiment.new_trial().add_arm(Arm(values)).mark_running(no_runner_required=True)
        except (AxError, ValueError) as error:
            raise InputError(
                f"Ax cannot hold the trial {point} in today's space ({error}). Use a table instead."
            ) from None
        trial.update_run_metadata({_INACTIVE: [name for name in space.parameters if name not in point]})
        if state == "done":
            client.complete_trial(
                trial.index, {names[name]: results[name] for name in space.targets if name in results}
            )
        elif state == "failed":
            client.mark_trial_failed(trial.index)
        elif state != "pending":
            client.mark_trial_abandoned(trial.index)
    return client


def _relaxed(space: Space) -> dict[str, Parameter]:
    """Ax can meet an equality only with continuous parameters."""
    parameters = dict(space.parameters)
    for name in (name for linear in space.linear if linear.relation == "==" for name in linear.weights):
        parameter = parameters[name]
        ends: Any = parameter.values if isinstance(parameter, Choice) else (parameter.low, parameter.high)
        if len(ends) > 1:
            parameters[name] = Range(type="float", low=min(ends), high=max(ends))
    return parameters


def _parameter(name: str, parameter: Parameter) -> Any:
    values: list[Any]
    if isinstance(parameter, Choice):
        values, ordered = [_theirs(parameter, value) for value in parameter.values], parameter.is_ordered
    elif parameter.step and (parameter.count or 0) <= _MOST_LISTED_STEPS:
        axis = OrderedAxis(parameter)
        values, ordered = [axis.value(level) for level in axis.levels().tolist()], True
    else:
        kind = ParameterType.INT if parameter.type == "int" else ParameterType.FLOAT
        return RangeParameter(name, kind, parameter.low, parameter.high, log_scale=parameter.log)
    kind = {bool: ParameterType.BOOL, int: ParameterType.INT, float: ParameterType.FLOAT, str: ParameterType.STRING}[
        type(values[0])
    ]
    if len(values) == 1:
        return FixedParameter(name, kind, values[0])
    is_numeric = is_number(values[0])
    return ChoiceParameter(
        name, kind, values, is_ordered=ordered or len(values) == 2, sort_values=is_numeric, log_scale=False
    )


def _theirs(parameter: Parameter, value: Any) -> Any:
    """An Ax parameter has one type, so mixed values become floats, or else text."""
    if not isinstance(parameter, Choice):
        return (float if parameter.type == "float" else round)(value) if is_number(value) else value
    kinds = set(map(type, parameter.values))
    if kinds in ({bool}, {int}):
        return round(value) if is_number(value) else value
    return float(value) if parameter.is_numeric and is_number(value) else value_text(value)


def _ours(parameter: Parameter, value: Value) -> Value:
    if isinstance(parameter, Choice):
        return next(ours for ours in parameter.values if _theirs(parameter, ours) == value)
    return value


def _middle(parameter: Parameter) -> Value:
    if isinstance(parameter, Choice):
        return parameter.values[0]
    axis = OrderedAxis(parameter)
    return axis.value(axis.nearest(axis.from_unit(np.array([0.5]))).item())
