"""Surrogates and strategies by name, and the settings that --set gives them."""

import inspect
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ValidationError

from acquire.errors import InputError, suggest
from acquire.storage.records import Json

Role = Literal["surrogate", "strategy"]
ROLES: tuple[Role, Role] = ("surrogate", "strategy")

_SHARED = {
    name: f"acquire.surrogates.{name.replace('-', '_')}:{attribute}"
    for name, attribute in {
        "ensemble": "Ensemble", "dropout": "Dropout", "deterministic": "Deterministic", "bootstrap": "Bootstrap",
        "hyper-ensemble": "HyperEnsemble", "batch-ensemble": "BatchEnsemble", "rank1": "RankOne", "mimo": "Mimo",
        "sngp": "Sngp", "dropout-gp": "DropoutGP", "swag": "Swag", "laplace": "Laplace", "vi": "Vi", "sgld": "Sgld",
        "hmc": "Hmc", "svgd": "Svgd", "nngp": "Nngp",
    }.items()
}  # fmt: skip
# By kind of campaign. Named, not imported: a campaign loads only the methods that it uses.
_BUILT_IN: dict[str, dict[Role, dict[str, str]]] = {
    "labelling": {
        "surrogate": {
            "auto": "acquire.surrogates.auto:Auto",
            "gp": "acquire.surrogates.gp:GP",
            **_SHARED,
            "duq": "acquire.surrogates.duq:Duq",
        },
        "strategy": {
            "coverage": "acquire.strategies.uncertainty:Coverage",
            "bald": "acquire.strategies.uncertainty:Bald",
            "batchbald": "acquire.strategies.batchbald:BatchBald",
            "epig": "acquire.strategies.epig:Epig",
            "badge": "acquire.strategies.badge:Badge",
            "lcmd": "acquire.strategies.lcmd:Lcmd",
            "entropy": "acquire.strategies.uncertainty:Entropy",
            "margin": "acquire.strategies.uncertainty:Margin",
            "random": "acquire.strategies.model_free:Random",
            "ei": "acquire.strategies.finding:Ei",
            "ucb": "acquire.strategies.finding:Ucb",
            "thompson": "acquire.strategies.finding:Thompson",
        },
    },
    "tuning": {
        "surrogate": {"gp": "acquire.surrogates.response:ResponseGP", **_SHARED},
        "strategy": {
            "ei": "acquire.strategies.search.scores:Ei",
            "thompson": "acquire.strategies.search.scores:Thompson",
            "ucb": "acquire.strategies.search.scores:Ucb",
            "bald": "acquire.strategies.search.scores:Bald",
            "random": "acquire.strategies.search.greedy:Sobol",
            "ax": "acquire.strategies.search.by_ax:Ax",
        },
    },
    "bandit": {
        "surrogate": {"gp": "acquire.surrogates.gp:GP", **_SHARED},
        "strategy": {
            "thompson": "acquire.strategies.actions:Thompson",
            "ucb": "acquire.strategies.actions:Ucb",
            "epsilon-greedy": "acquire.strategies.actions:EpsilonGreedy",
            "random": "acquire.strategies.actions:Uniform",
        },
    },
}
# By task. A tuning campaign has none.
_AUTO: dict[str | None, dict[Role, str]] = {
    "classify": {"surrogate": "auto", "strategy": "coverage"},
    "regress": {"surrogate": "auto", "strategy": "lcmd"},
    "bandit": {"surrogate": "ensemble", "strategy": "thompson"},
    None: {"surrogate": "gp", "strategy": "ei"},
}
_AUTO_SUMMARIES: dict[Role, str] = {
    "surrogate": "The default: GPs and ensembles, weighed by their record. For tuning, gp; for a bandit, ensemble.",
    "strategy": "The default: coverage for classes, lcmd for values, ei for tuning, and thompson for a bandit.",
}
_CANDIDATES = ("ensemble", "gp")


@dataclass(frozen=True)
class Method:
    """A surrogate or strategy, ready to use, under the name that rounds record."""

    role: Role
    name: str
    instance: Any

    @property
    def settings(self) -> Json:
        return self.instance.model_dump(mode="json") if isinstance(self.instance, BaseModel) else {}

    def changed(self, values: Mapping[str, object]) -> "Method":
        if not values:
            return self
        try:
            return Method(self.role, self.name, type(self.instance)(**(dict(self.instance) | dict(values))))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(f"--set {key}={first['input']} does not suit {self.name}. {first['msg']}.") from None


class HasMethods(Protocol):
    """A campaign's settings. `overrides` holds what --set changed, by method name."""

    @property
    def kind(self) -> str: ...
    @property
    def surrogate(self) -> str: ...
    @property
    def strategy(self) -> str: ...
    @property
    def folder(self) -> str: ...
    @property
    def overrides(self) -> Mapping[str, Json]: ...


def method_of(settings: HasMethods, role: Role, supplied: Mapping[Role, object]) -> Method:
    """`supplied` are the methods that the caller passed as objects."""
    method = _load(settings, role, getattr(settings, role), supplied.get(role))
    if any(":" in str(values.get("network")) for values in settings.overrides.values()):
        _look_in(settings.folder)
    if method.name == "auto":
        return method.changed({"changes": {name: settings.overrides.get(name, {}) for name in _CANDIDATES}})
    return method.changed(settings.overrides.get(method.name, {}))


def built_in_name(kind: str, surrogate: object) -> str | None:
    """Also of one that was passed as an object."""
    path = f"{type(surrogate).__module__}:{type(surrogate).__name__}"
    return next((name for name, known in _BUILT_IN[kind]["surrogate"].items() if known == path), None)


def why_chosen(task: str) -> str:
    """Of the strategy that `auto` stands for."""
    if task == "classify":
        return "coverage, as classes are learned from uncertain rows that stand for many"
    return "lcmd, as values are learned from rows far from those labelled"


def changed_methods(settings: HasMethods, choices: Mapping[Role, object], changes: Mapping[str, object]) -> Json:
    """The settings' `surrogate`, `strategy` and `overrides`, after `choices` (None keeps one) and --set's `changes`."""
    names = {
        role: getattr(settings, role) if choice is None else _stored_name(settings.kind, role, choice)
        for role, choice in choices.items()
    }
    methods = [_load(settings, role, names[role], choices[role]) for role in ROLES]
    if methods[0].name == "auto":  # It takes the settings of its candidates.
        methods[:1] = [_load(settings, "surrogate", name, None) for name in _CANDIDATES]
    return {**names, "overrides": _with_changes(settings.overrides, methods, changes)}  # type: ignore[dict-item]


def import_named(name: str, folder: str) -> Any:
    """A user's `module:attribute`, from Python's path or else the campaign's folder."""
    _look_in(folder)
    return pkgutil.resolve_name(name)


def _look_in(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)


def _stored_name(kind: str, role: Role, choice: object) -> str:
    """What a campaign remembers of a name, a `module:attribute` or an object."""
    if not isinstance(choice, str):
        return f"<{(choice if isinstance(choice, type) else type(choice)).__name__}>"
    if ":" in choice:
        return choice
    name, known = choice.strip().lower(), list(dict.fromkeys(["auto", *_BUILT_IN[kind][role]]))
    if name not in known:
        fault = f"does not go with {kind}" if any(name in m[role] for m in _BUILT_IN.values()) else "is unknown"
        raise InputError(f"--{role} {choice!r} {fault}. {suggest(name, known)}")
    return name


def _load(settings: HasMethods, role: Role, name: str, supplied: object | None) -> Method:
    """With its default settings."""
    name = _AUTO[getattr(settings, "task", None)][role] if name == "auto" else name
    if built_in := _BUILT_IN[settings.kind][role].get(name):
        return Method(role, name, pkgutil.resolve_name(built_in)())
    if name.startswith("<"):
        if supplied is None:
            raise InputError(
                f"This campaign's {role} is a Python object, {name[1:-1]}. "
                f"Pass it again as acquire.resume(..., {role}=...), or choose another with --{role}."
            )
        found = supplied
    else:
        try:
            found = import_named(name, settings.folder)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"--{role} {name} cannot be imported ({error}). Check its module:attribute.") from None
    entry = "fit" if role == "surrogate" else "chances" if settings.kind == "bandit" else "select"
    if not callable(getattr(found, entry, None)):
        raise InputError(f"--{role} {name} has no method {entry}(), so it is no {role}. Name one that has.")
    return Method(role, name, found() if isinstance(found, type) else found)


def _with_changes(
    overrides: Mapping[str, Json], methods: list[Method], changes: Mapping[str, object]
) -> dict[str, Json]:
    """Add --set's keys, plain or as `role.key`, to the overrides of the methods that have them."""
    updated = {name: dict(values) for name, values in overrides.items()}
    for typed, value in changes.items():
        role, _, key = typed.strip().lower().rpartition(".")
        role, key = role.replace("_", "-"), key.replace("-", "_")
        owners = [method for method in methods if key in method.settings and role in ("", method.role, method.name)]
        if not owners:
            keys = [key for method in methods for key in method.settings]
            names = " or ".join(method.name for method in methods)
            raise InputError(f"--set {typed} is no setting of {names}. {suggest(key, keys) if keys else ''}".strip())
        for owner in owners:
            values = updated.setdefault(owner.name, {})
            if value is None or value == "":
                values.pop(key, None)
            elif callable(value):
                raise InputError(f"set cannot store a Python object as {key}. Pass surrogate=Ensemble({key}=...).")
            else:
                values[key] = owner.changed({key: value}).settings[key]
    return updated


def catalogue() -> Json:
    """A name that both kinds of campaign have is listed once, with the settings of both."""

    def describe(role: Role, name: str) -> Json:
        kinds = [kind for kind in _BUILT_IN if name in _BUILT_IN[kind][role]]
        models = {kind: pkgutil.resolve_name(_BUILT_IN[kind][role][name]) for kind in kinds}
        settings: Json = {}
        for kind, model in models.items():
            for key, field in ((key, field) for key, field in model.model_fields.items() if not field.exclude):
                entry = settings.setdefault(key, {"default": field.default, "summary": field.description, "kinds": []})
                entry["kinds"].append(kind)
        return {"name": name, "summary": inspect.getdoc(models[kinds[0]]), "kinds": kinds, "settings": settings}

    def listing(role: Role) -> list[Json]:
        default = {"name": "auto", "summary": _AUTO_SUMMARIES[role], "kinds": list(_BUILT_IN), "settings": {}}
        names = dict.fromkeys(name for roles in _BUILT_IN.values() for name in roles[role] if name != "auto")
        return [default, *(describe(role, name) for name in names)]

    return {"surrogates": listing("surrogate"), "strategies": listing("strategy")}
