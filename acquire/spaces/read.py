"""Reads a space from a file or a dict. A wrong one is refused with the parameter and the reason."""

import os
import re
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from acquire.data.cells.text import fold
from acquire.data.files.read import PathLike, existing_file
from acquire.data.files.yaml import read_yaml
from acquire.errors import InputError, listed, suggest
from acquire.spaces.bounds import read_bounds
from acquire.spaces.defaults import default_point
from acquire.spaces.descriptors import read_descriptors, read_smiles
from acquire.spaces.domain import Domain
from acquire.spaces.parameters import Choice, Parameter, Range, value_text
from acquire.spaces.rules.feasible import refuse_impossible
from acquire.spaces.rules.read import with_rules
from acquire.spaces.rules.read_aims import read_match, read_weights
from acquire.spaces.space import Space

MOST_PARAMETERS = 200
MOST_OBJECTIVES = 4
MOST_VALUES = 2000

Goals = Mapping[str, list[str]]
"""Any of `minimize`, `maximize` and `require`."""

_TYPES: dict[str, type[Parameter]] = {"float": Range, "int": Range, "choice": Choice}
_BRITISH = {"minimise": "minimize", "maximise": "maximize"}
# `Yield (%)`, `log(D)`, `R^2` and `cost / kg` are names that columns really have.
_FORMULA = re.compile(
    r"^\s*-?(?:abs|sqrt|min|max|log|log10|exp)\([^()]*(?:\s[-+]\s|[-+*/]\s*[\d.]+\s*\))|^-?abs\(|^\|.+\|$"
    r"|[-+]\s*[\d.]+\)\s*(?:\*\*|\^)|\w\s*[-+]\s*[\d.]+\s*\*\s*\w|^[\d.]+\s*\*\s*\w"
)


def read_space(
    source: PathLike | Mapping[str, Any], goals: Goals, otherwise: Goals, rules: Mapping[str, Any] | None = None
) -> Space:
    """Read and check a space. `goals`, from flags, add to its own; `otherwise` apply if neither names an objective.

    `rules`, from flags too, has any of `forbid`, `at_most`, `shared`, `context`, `match` and `weights`.
    """
    path = None if isinstance(source, Mapping) else existing_file(source)
    try:
        given = _keys(builtin(source) if path is None else read_yaml(path), Space.model_fields, "The space")
        declared = given.get("parameters")
        if not isinstance(declared, dict) or not declared:
            raise InputError("The space has no parameters. List them like `x: {type: float, low: 0, high: 1}`.")
        folder = path.parent if path else Path()
        parameters = {_name(name): _parameter(str(name), fields, folder) for name, fields in declared.items()}
        lists = {key: _texts(key, given.get(key)) for key in ("constraints", "minimize", "maximize", "require")}
        lists = {key: list(dict.fromkeys([*texts, *goals.get(key, [])])) for key, texts in lists.items()}
        if not lists["minimize"] and not lists["maximize"]:
            lists |= otherwise
        space = Space(parameters=_parents_first(parameters), **lists)
        space = checked(with_rules(with_aims(space, given, rules or {}), given, rules or {}))
        refuse_formulas(space.targets)
        space = with_bounds(space, given.get("results", {}))
        _check_fidelity(space)
        _check_constraints(space)
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}" if path else str(error)) from None
    return space


def with_aims(space: Space, *sources: Mapping[str, Any]) -> Space:
    """Give the space the `match` and `weights` of the sources, in place of its own. A later one overrides."""
    spelt, match = {fold(name): name for name in space.targets}, {}
    for name, window in (pair for source in sources for pair in read_match(source.get("match", {})).items()):
        match[spelt.setdefault(fold(name), name)] = window
    if both := [name for name in match if name in (*space.minimize, *space.maximize)]:
        raise InputError(f"{both[0]!r} is both to match and to minimize or maximize. Keep one.")
    given: object = next((source["weights"] for source in reversed(sources) if source.get("weights")), {})
    weights = read_weights(given, [*space.minimize, *space.maximize, *match])
    return Space(**space.model_dump() | {"match": match, "weights": weights})


def with_bounds(space: Space, given: object) -> Space:
    """Add bounds of results to those that the space has. A name's letter case does not matter."""
    spelt, bounds = {fold(name): name for name in space.targets}, read_bounds(given)
    if unknown := [name for name in bounds if fold(name) not in spelt]:
        raise InputError(f"{unknown[0]!r} has bounds, but no goal names it. {suggest(unknown[0], space.targets)}")
    results = space.results | {spelt[fold(name)]: ends for name, ends in bounds.items()}
    for name, window in space.match.items():
        if name in results and (window.ends[0] > results[name].ends[1] or window.ends[1] < results[name].ends[0]):
            raise InputError(f"{name!r} is to be {window}, which lies outside its bounds. Change one of the two.")
    return space.model_copy(update={"results": results})


def checked(space: Space) -> Space:
    """Return the space after the checks that apply to a table's space too."""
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


def refuse_formulas(results: Iterable[str]) -> None:
    """Refuse a result's name that is arithmetic on other results, which nothing would work out."""
    if formula := next(filter(_FORMULA.search, results), None):
        raise InputError(
            f"{formula!r} is a formula, and an objective is the name of a result. "
            "Give its value with each trial's results, under a plain name."
        )


def builtin(value: object) -> Any:
    """Convert NumPy's numbers and arrays, tuples and ranges to Python's plain values and lists."""
    if isinstance(value, Mapping):
        return {builtin(key): builtin(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        value = value[: MOST_VALUES + 1]
    return [builtin(item) for item in value] if isinstance(value, list | tuple | range) else value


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
    fields = _keys(given, [*Range.model_fields | Choice.model_fields, "smiles"], owner)
    kind = fold(str(fields.get("type", "")))
    if kind not in _TYPES:
        raise InputError(f"{owner} has {f'the unknown type {kind!r}' if kind else 'no type'}. {suggest(kind, _TYPES)}")
    smiles = fields.pop("smiles", None) if kind == "choice" else None
    fields = _keys(fields, _TYPES[kind].model_fields, f"{owner}, of type {kind},") | {"type": kind}
    if isinstance(when := fields.get("when"), dict):
        fields["when"] = {parent: value if isinstance(value, list) else [value] for parent, value in when.items()}
    descriptors = fields.pop("descriptors", None)
    try:
        parameter = _TYPES[kind](**fields)
        if isinstance(parameter, Choice):
            described: dict[str, list[float]] = {}
            for read, given in ((read_smiles, smiles), (read_descriptors, descriptors)):
                source = folder / given if isinstance(given, str | os.PathLike) else given
                described |= {} if given is None else read(name, parameter.values, source)
            return Choice(**fields, descriptors=described)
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
        kinds = "text, a finite number, true, false, null, or a list or mapping of those"
        return f"the value {first['input']!r} is not {kinds}. Put it, or a mapping's keys, in quotes."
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


def _check_fidelity(space: Space) -> None:
    names = [
        name for name, parameter in space.parameters.items() if isinstance(parameter, Range) and parameter.fidelity
    ]
    if len(names) > 1:
        raise InputError(
            f"{listed(names)} are each a fidelity. Keep one, and let the script derive the others from it."
        )
    if names and len(space.parameters) == 1:
        raise InputError(f"The only parameter, {names[0]!r}, is a fidelity. Add one to choose.")
    tied = space.constrained | {parent for parameter in space.parameters.values() for parent in parameter.when}
    if names and names[0] in tied:
        raise InputError(f"{names[0]!r} is a fidelity, so no constraint or `when` may name it. Leave it out of those.")


def _check_constraints(space: Space) -> None:
    for linear in space.linear:
        for name in linear.weights:
            if not space.parameters[name].is_quantity:
                raise InputError(
                    f"The constraint {linear.text!r} names {name!r}, which is no ordered number. Leave it out."
                )
    unruled = space.model_copy(update={"forbid": (), "at_most": ()})
    if space.linear and not len(Domain(unruled).sample(64, seed=0)):
        raise InputError(
            f"No point meets {listed(map(repr, space.constraints))} within the parameters' bounds and steps. "
            "Loosen a constraint, or widen a range."
        )
    refuse_impossible(space)
    if any(p.default is not None and not p.context for p in space.parameters.values()) and not default_point(space):
        raise InputError("The space allows no trial with these defaults. Change one, or loosen a constraint or rule.")
