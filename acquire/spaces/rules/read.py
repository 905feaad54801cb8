"""Reads a space's rules, from its file or from flags. A wrong one is refused with its text and the reason."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from acquire.data.cells.text import fold
from acquire.errors import InputError, listed, suggest
from acquire.spaces.constraints import read_constraint
from acquire.spaces.parameters import Choice, Parameter, Range, Value, is_number, value_key, value_text
from acquire.spaces.read_results import plain_number
from acquire.spaces.rules.definitions import AtMost, Condition, Forbidden, Interval
from acquire.spaces.space import Space

_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?")
_COMPARES = re.compile("[<>≤≥]")


def with_rules(space: Space, *sources: Mapping[str, Any]) -> Space:
    """Give the space the `forbid`, `at_most`, `shared` and `context` of all the sources, in place of its own rules."""
    parameters = dict(space.parameters)
    for source in sources:
        parameters |= declared_contexts(source.get("context"), parameters)
        for role in ("shared", "context"):
            for name in (parameter_named(given, parameters, role) for given in source.get(role) or ()):
                parameters[name] = parameters[name].model_copy(update={role: True})
    forbid = [_forbidden(entry, parameters) for source in sources for entry in _entries(source.get("forbid"))]
    at_most = [_at_most(entry, parameters) for source in sources for entry in _entries(source.get("at_most"))]
    space = Space(**dict(space.model_dump(), parameters=parameters, forbid=forbid, at_most=at_most))
    _check_roles(space)
    return space


def parameter_named(given: object, names: Iterable[str], owner: str) -> str:
    """Spell a parameter as the space does. Letter case counts only where it tells two apart."""
    text, names = str(given).strip(), list(names)
    if (name := text if text in names else next((n for n in names if fold(n) == fold(text)), None)) is None:
        raise InputError(f"{owner} names {text!r}, which is no parameter. {suggest(text, names)}")
    return name


def declared_contexts(given: Mapping[str, Any] | None, known: Iterable[str]) -> dict[str, Parameter]:
    """Make a parameter of each context that is given as `LOW:HIGH`, as `A|B`, as a list, or with `low` and `high`."""
    spelt, parameters = {fold(name): name for name in known}, dict[str, Parameter]()
    for name, values in (given or {}).items():
        if isinstance(values, str):
            ends, texts = _numbers(values.split(":")), [text.strip() for text in values.split("|")]
            values = {"low": ends[0], "high": ends[1]} if ends and len(ends) == 2 else _numbers(texts) or texts
        try:
            if isinstance(values, Mapping):
                parameters[spelt.get(fold(name), name)] = Range(**{"type": "float", **values})
            elif values is not None:
                parameters[spelt.get(fold(name), name)] = Choice(type="choice", values=values)
        except ValidationError:
            raise InputError(
                f"The context {name!r} is given as {values!r}. Write it like --context '{name}=0:100' or '{name}=A|B'."
            ) from None
    return parameters


def _numbers(texts: list[str]) -> list[Any] | None:
    """Parse the texts, if they all are numbers."""
    is_numeric = all(_NUMBER.fullmatch(text.strip()) for text in texts)
    return [plain_number(float(text)) for text in texts] if is_numeric else None


def _is_finite(value: Any) -> bool:
    return is_number(value) and abs(value) < 1e300


def _entries(given: Any) -> list[Any]:
    return [] if given is None else given if isinstance(given, list) else [given]


def _forbidden(entry: object, parameters: Mapping[str, Parameter]) -> Forbidden:
    owner = f"forbid {entry!r}"
    if not isinstance(entry, str | Mapping) or not entry:
        raise InputError(f'{owner} lists no conditions. Write it like {{solvent: [THF, MeCN], T: "> 80"}}.')
    conditions = {}
    for given, wanted in _clauses(entry, owner) if isinstance(entry, str) else entry.items():
        if (name := parameter_named(given, parameters, owner)) in conditions:
            raise InputError(f"{owner} names {name!r} twice. For a range, write '20 < {name} < 40'.")
        conditions[name] = _condition(name, parameters[name], wanted, owner)
    if all(parameters[name].context for name in conditions):
        raise InputError(f"{owner} names only contexts, which acquire does not choose. Add a parameter that it does.")
    return Forbidden(conditions=conditions)


def _clauses(text: str, owner: str) -> list[tuple[str, object]]:
    """Split `solvent=THF|MeCN and T>80` into each name and what it may be."""
    clauses = list[tuple[str, object]]()
    for clause in re.split(r"\s+(?:and|&)\s+", text):
        names = [part for part in re.split("[<>=≤≥]+", clause) if not _NUMBER.fullmatch(part.strip())]
        if found := re.fullmatch("([^<>=≤≥!]+)==?(.+)", clause):
            clauses.append((found[1], found[2].split("|")))
        elif _COMPARES.search(clause) and len(names) == 1:
            clauses.append((names[0], clause))
        else:
            raise InputError(f"{owner} cannot be read at {clause!r}. Write it like 'solvent=THF|MeCN and T>80'.")
    return clauses


def _condition(name: str, parameter: Parameter, wanted: Any, owner: str) -> Condition:
    """Read what a rule forbids of one parameter. A list gives alternatives, unless it is one of a choice's values."""
    is_list = isinstance(wanted, list) and not parameter.holds(wanted)
    values, intervals = list[Value](), list[Interval]()
    for item in (wanted or [""]) if is_list else [wanted]:
        if spelt := _values_like(item, parameter):
            values += spelt
        elif interval := _interval(name, item, owner):
            if isinstance(parameter, Choice) and not any(map(is_number, parameter.values)):
                raise InputError(f"{owner} compares {name!r}, which is no number. List its values instead.")
            intervals.append(interval)
        else:
            texts = map(value_text, parameter.values) if isinstance(parameter, Choice) else None
            hint = suggest(str(item), texts) if texts else 'Give a number in its range, or a comparison such as "> 80".'
            raise InputError(f"{owner} has {name!r} being {item!r}, which it never is. {hint}")
    return Condition(values=values, intervals=intervals)


def _values_like(item: Any, parameter: Parameter) -> list[Value]:
    """Find the parameter's value that is meant, also if it is given as text. The list is empty if there is none."""
    readings = [item, *(_numbers([item]) or [])] if isinstance(item, str) else [item]
    if isinstance(parameter, Range):
        return [number for number in readings if is_number(number) and parameter.holds(number)]
    exact = [value for value in parameter.values if value_key(value) in map(value_key, readings)]
    return exact or [value for value in parameter.values if fold(value_text(value)) == fold(str(item))]


def _interval(name: str, item: object, owner: str) -> Interval | None:
    """Parse `> 80`, `20 < T <= 40`, or a mapping with `low` and `high`. None if it is nothing of the kind."""
    ends: dict[str, Any] = {}
    if isinstance(item, Mapping) and item and item.keys() <= {"low", "high"} and all(map(_is_finite, item.values())):
        ends = dict(item)
    elif isinstance(item, str) and _COMPARES.search(item):
        text = re.sub(re.escape(name), "x", item.strip(), count=1, flags=re.IGNORECASE)
        try:
            links = read_constraint(f"x {text}" if _COMPARES.match(text) else text, ["x"])
        except InputError:
            links = []
        for link in links:
            side = "high" if link.weights["x"] > 0 else "low"
            ends |= {side: link.bound / link.weights["x"] + 0.0, f"{side}_open": link.relation == "<"}
        if not links or len(ends) < 2 * len(links) or any(link.relation == "==" for link in links):
            raise InputError(f"{owner} cannot be read at {item!r}. Write it like '> 80', or '20 < {name} < 40'.")
    if ends and (interval := Interval(**ends)).ends[0] > interval.ends[1]:
        raise InputError(f"{owner} has a range of {name!r} with no numbers in it. Put the lower end first.")
    return Interval(**ends) if ends else None


def _at_most(entry: object, parameters: Mapping[str, Parameter]) -> AtMost:
    owner = f"at_most {entry!r}"
    if isinstance(entry, str) and (found := re.fullmatch(r"\s*(\d{1,9})\s+of\s+(.+)", entry)):
        entry = {"count": int(found[1]), "of": found[2].split(",")}
    fields = {fold(str(key)): value for key, value in entry.items()} if isinstance(entry, Mapping) else {}
    if fields.keys() != {"count", "of"} or not isinstance(fields["of"], list) or not fields["of"]:
        raise InputError(f"{owner} cannot be read. Write {{count: 3, of: [a, b, c, d]}}, or --at-most '3 of a,b,c,d'.")
    if not is_number(count := fields["count"]) or not 0 <= count < 1e9 or count % 1:
        raise InputError(f"{owner} has the count {count!r}. Give a whole number, of 0 or more.")
    names = [parameter_named(name, parameters, owner) for name in fields["of"]]
    for place, name in enumerate(names):
        parameter = parameters[name]
        if name in names[:place]:
            raise InputError(f"{owner} names {name!r} twice. Remove one.")
        if parameter.context or not parameter.is_quantity:
            raise InputError(f"{owner} names {name!r}, which is no amount that acquire chooses. Leave it out.")
    return AtMost(count=int(count), of=names)


def _check_roles(space: Space) -> None:
    if both := [name for name in space.contexts if name in space.shared]:
        raise InputError(f"{both[0]!r} is both shared, which acquire chooses, and a context, which it does not.")
    if space.contexts and len(space.contexts) == len(space.parameters):
        raise InputError(f"Every parameter is a context: {listed(space.contexts)}. Add one to choose.")
    tied = space.constrained | {name for child, p in space.parameters.items() if p.when for name in (child, *p.when)}
    if name := next((name for name in space.contexts if name in tied), None):
        raise InputError(f"{name!r} is a context, so it goes with no constraint or `when`. Use `forbid` instead.")
    for name, parameter in space.parameters.items():
        if isinstance(parameter, Range) and parameter.fidelity:
            if any(name in rule.names for rule in space.rules):
                raise InputError(f"{name!r} is a fidelity, so no rule may name it. Leave it out of those.")
            if others := [*space.shared, *space.contexts]:
                raise InputError(
                    f"The fidelity {name!r} repeats a setting in later batches, so {others[0]!r} cannot be shared "
                    "or a context. Drop one of the two."
                )
