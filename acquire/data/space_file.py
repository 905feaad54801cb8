"""Reads a space from a file or a dict. A wrong one is refused with the parameter and the reason."""

import os
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from acquire.data.cells import fold
from acquire.data.descriptors import read_descriptors
from acquire.data.domain import Domain
from acquire.data.parameters import Choice, Parameter, Range, value_text
from acquire.data.reading import PathLike, existing_file
from acquire.data.space import Space
from acquire.data.yaml_files import read_yaml
from acquire.errors import InputError, listed, suggest

MOST_PARAMETERS = 200
MOST_OBJECTIVES = 4
MOST_VALUES = 2000

Goals = Mapping[str, list[str]]
"""Any of `minimize`, `maximize` and `require`."""

_TYPES: dict[str, type[Parameter]] = {"float": Range, "int": Range, "choice": Choice}
_BRITISH = {"minimise": "minimize", "maximise": "maximize"}


def read_space(source: PathLike | Mapping[str, Any], goals: Goals, otherwise: Goals) -> Space:
    """`goals` are given by flags, and add to the source's. `otherwise` stand in if neither names an objective."""
    path = None if isinstance(source, Mapping) else existing_file(source)
    try:
        given = _keys(_builtin(source) if path is None else read_yaml(path), Space.model_fields, "The space")
        declared = given.get("parameters")
        if not isinstance(declared, dict) or not declared:
            raise InputError("The space has no parameters. List them like `x: {type: float, low: 0, high: 1}`.")
        folder = path.parent if path else Path()
        parameters = {_name(name): _parameter(str(name), fields, folder) for name, fields in declared.items()}
        lists = {key: _texts(key, given.get(key)) for key in ("constraints", "minimize", "maximize", "require")}
        lists = {key: list(dict.fromkeys([*texts, *goals.get(key, [])])) for key, texts in lists.items()}
        lists |= {} if lists["minimize"] or lists["maximize"] else otherwise
        space = checked(Space(parameters=_parents_first(parameters), **lists))
        _check_constraints(space)
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}" if path else str(error)) from None
    return space


def checked(space: Space) -> Space:
    """What holds for the space of a table too."""
    if not space.signs:
        raise InputError("Nothing is named to improve. Add `minimize: [loss]` to the space, or --maximize COL.")
    if both := set(space.minimize) & set(space.maximize):
        raise InputError(f"{listed(both)} is both to minimize and to maximize. Keep one.")
    for count, most, noun in (
        (len(space.signs), MOST_OBJECTIVES, "objectives"),
        (len(space.parameters), MOST_PARAMETERS, "parameters"),
    ):
        if count > most:
            raise InputError(f"There are {count} {noun}, and acquire takes {most}. Drop some.")
    for name, parameter in space.parameters.items():
        if isinstance(parameter, Choice) and parameter.count > MOST_VALUES:
            raise InputError(f"Parameter {name!r} has over {MOST_VALUES:,} values. Use a range, or drop it.")
    names = ["id", *space.parameters, *space.targets]
    if twice := next((name for i, name in enumerate(names) if fold(name) in map(fold, names[:i])), None):
        raise InputError(f"{twice!r} would name two columns, among `id`, the parameters and the results. Rename it.")
    if "step" in map(fold, space.targets):
        raise InputError("A result cannot be named `step`, which marks a progress report. Rename it.")
    return space


def _builtin(value: object) -> Any:
    """With NumPy's numbers and arrays, tuples and ranges as Python's plain values and lists."""
    if isinstance(value, Mapping):
        return {_builtin(key): _builtin(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        value = value[: MOST_VALUES + 1]
    return [_builtin(item) for item in value] if isinstance(value, list | tuple | range) else value


def _keys(given: object, known: Iterable[str], owner: str) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InputError(f"{owner} is not a mapping. Give it keys and values, from: {listed(known)}.")
    tidy = {_BRITISH.get(fold(str(key)), fold(str(key))): value for key, value in given.items()}
    if len(tidy) < len(given):
        raise InputError(f"{owner} has a key twice, in two spellings. Remove one.")
    if unknown := [key for key in tidy if key not in known]:
        raise InputError(f"{owner} has the unknown key {unknown[0]!r}. {suggest(unknown[0], known)}")
    return {key: value for key, value in tidy.items() if value is not None}


def _name(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or not name.isprintable() or set(name) & set("{}"):
        raise InputError(f"{name!r} cannot name a parameter. Use printable text with no braces.")
    return name.strip()


def _texts(key: str, given: Any) -> list[str]:
    texts = [] if given is None else given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise InputError(f"{key} takes a list of texts, and has {given!r}. Put each in quotes.")
    return [text.strip() for text in texts]


def _parameter(name: str, given: object, folder: Path) -> Parameter:
    owner = f"Parameter {name!r}"
    fields = _keys(given, Range.model_fields | Choice.model_fields, owner)
    kind = fold(str(fields.get("type", "")))
    if kind not in _TYPES:
        raise InputError(f"{owner} has {f'the unknown type {kind!r}' if kind else 'no type'}. {suggest(kind, _TYPES)}")
    fields = _keys(fields, _TYPES[kind].model_fields, f"{owner}, of type {kind},") | {"type": kind}
    if isinstance(when := fields.get("when"), dict):
        fields["when"] = {parent: value if isinstance(value, list) else [value] for parent, value in when.items()}
    descriptors = fields.pop("descriptors", None)
    try:
        parameter = _TYPES[kind](**fields)
        if isinstance(parameter, Choice) and descriptors is not None:
            source = folder / descriptors if isinstance(descriptors, str | os.PathLike) else descriptors
            return Choice(**fields, descriptors=read_descriptors(name, parameter.values, source))
    except ValidationError as error:
        raise InputError(f"{owner}: {_reason(error)}") from None
    return parameter


def _reason(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ")
    key = first["loc"][0]
    if first["type"] == "missing":
        return f"{key} is missing. Add it."
    if key == "values" and len(first["loc"]) > 1:
        return f"the value {first['input']!r} is not text, a finite number, true, false or null. Put it in quotes."
    return f"{key} is {first['input']!r}. {first['msg']}."


def _parents_first(parameters: dict[str, Parameter]) -> dict[str, Parameter]:
    for name, parameter in parameters.items():
        for parent, values in parameter.when.items():
            fault = f"Parameter {name!r} depends on {parent!r}"
            if (other := parameters.get(parent)) is None:
                raise InputError(f"{fault}, which is no parameter. {suggest(parent, parameters)}")
            if other.type == "float":
                raise InputError(f"{fault}, a float. `when` takes a choice or an int.")
            for value in values or [""]:
                if not other.holds(value):
                    hint = suggest(value_text(value), map(value_text, other.values)) if other.type == "choice" else ""
                    raise InputError(f"{fault} being {value_text(value)!r}, which it never is. {hint}".strip())
    try:
        TopologicalSorter({name: parameter.when for name, parameter in parameters.items()}).prepare()
    except CycleError as error:
        raise InputError(f"Parameters {listed(error.args[1][1:])} depend on each other. Drop a `when`.") from None
    ordered: dict[str, Parameter] = {}
    while ready := [name for name, p in parameters.items() if name not in ordered and p.when.keys() <= ordered.keys()]:
        ordered[ready[0]] = parameters[ready[0]]
    return ordered


def _check_constraints(space: Space) -> None:
    for linear in space.linear:
        for name in linear.weights:
            parameter = space.parameters[name]
            if parameter.when or (
                isinstance(parameter, Choice) and not (parameter.is_numeric and parameter.is_ordered)
            ):
                why = "is conditional" if parameter.when else "is no ordered number"
                raise InputError(f"The constraint {linear.text!r} names {name!r}, which {why}. Leave it out.")
    if space.linear and not len(Domain(space).sample(64, seed=0)):
        raise InputError(
            f"No point meets {listed(map(repr, space.constraints))} within the parameters' bounds and steps. "
            "Loosen a constraint, or widen a range."
        )
