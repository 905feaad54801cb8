"""Surrogates and strategies by name, and the settings that --set gives them."""

import inspect
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

from pydantic import BaseModel, ValidationError

from acquire.errors import InputError, suggest
from acquire.storage.records import Json

Role = Literal["surrogate", "strategy"]
ROLES: tuple[Role, Role] = ("surrogate", "strategy")

_NETWORKS = {"ensemble": "acquire.surrogates.ensemble:Ensemble", "dropout": "acquire.surrogates.dropout:Dropout"}
# By kind of campaign. Named, not imported: a campaign loads only the methods that it uses.
_BUILT_IN: dict[str, dict[Role, dict[str, str]]] = {
    "labelling": {
        "surrogate": {**_NETWORKS, "gp": "acquire.surrogates.gp:GP"},
        "strategy": {
            "bald": "acquire.strategies.uncertainty:Bald",
            "entropy": "acquire.strategies.uncertainty:Entropy",
            "margin": "acquire.strategies.uncertainty:Margin",
            "random": "acquire.strategies.model_free:Random",
        },
    },
    "tuning": {
        "surrogate": {**_NETWORKS, "gp": "acquire.surrogates.response:ResponseGP"},
        "strategy": {
            "ei": "acquire.strategies.search.scores:Ei",
            "thompson": "acquire.strategies.search.scores:Thompson",
            "ucb": "acquire.strategies.search.scores:Ucb",
            "bald": "acquire.strategies.search.scores:Bald",
            "random": "acquire.strategies.search.greedy:Sobol",
            "ax": "acquire.strategies.search.by_ax:Ax",
        },
    },
}
_AUTO: dict[str, dict[Role, str]] = {
    "labelling": {"surrogate": "ensemble", "strategy": "bald"},
    "tuning": {"surrogate": "gp", "strategy": "ei"},
}
_ENTRY_POINT: dict[Role, str] = {"surrogate": "fit", "strategy": "select"}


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
            return Method(self.role, self.name, type(self.instance)(**(self.settings | dict(values))))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(f"--set {key}={first['input']} does not suit {self.name}. {first['msg']}.") from None


class HasMethods(Protocol):
    """A campaign's settings. `overrides` holds what --set changed, by method name."""

    kind: ClassVar[str]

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
    method = _load(settings.kind, role, getattr(settings, role), settings.folder, supplied.get(role))
    return method.changed(settings.overrides.get(method.name, {}))


def changed_methods(settings: HasMethods, choices: Mapping[Role, object], changes: Mapping[str, object]) -> Json:
    """The settings' `surrogate`, `strategy` and `overrides`, after `choices` (None keeps one) and --set's `changes`."""
    names = {
        role: getattr(settings, role) if choice is None else _stored_name(settings.kind, role, choice)
        for role, choice in choices.items()
    }
    methods = [_load(settings.kind, role, names[role], settings.folder, choices[role]) for role in ROLES]
    return {**names, "overrides": _with_changes(settings.overrides, methods, changes)}  # type: ignore[dict-item]


def import_named(name: str, folder: str) -> Any:
    """A user's `module:attribute`, from Python's path or else the campaign's folder."""
    if folder not in sys.path:
        sys.path.append(folder)
    return pkgutil.resolve_name(name)


def _stored_name(kind: str, role: Role, choice: object) -> str:
    """What a campaign remembers of a name, a `module:attribute` or an object."""
    if not isinstance(choice, str):
        return f"<{(choice if isinstance(choice, type) else type(choice)).__name__}>"
    if ":" in choice:
        return choice
    name, known = choice.strip().lower(), ["auto", *_BUILT_IN[kind][role]]
    if name not in known:
        fault = f"does not go with {kind}" if any(name in m[role] for m in _BUILT_IN.values()) else "is unknown"
        raise InputError(f"--{role} {choice!r} {fault}. {suggest(name, known)}")
    return name


def _load(kind: str, role: Role, name: str, folder: str, supplied: object | None) -> Method:
    """With its default settings."""
    name = _AUTO[kind][role] if name == "auto" else name
    if built_in := _BUILT_IN[kind][role].get(name):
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
            found = import_named(name, folder)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"--{role} {name} cannot be imported ({error}). Check its module:attribute.") from None
    if not callable(getattr(found, _ENTRY_POINT[role], None)):
        raise InputError(
            f"--{role} {name} has no method {_ENTRY_POINT[role]}(), so it is no {role}. Name one that has."
        )
    return Method(role, name, found() if isinstance(found, type) else found)


def _with_changes(
    overrides: Mapping[str, Json], methods: list[Method], changes: Mapping[str, object]
) -> dict[str, Json]:
    """Add --set's keys, plain or as `role.key`, to the overrides of the methods that have them."""
    updated = {name: dict(values) for name, values in overrides.items()}
    for typed, value in changes.items():
        role, _, key = typed.strip().lower().replace("-", "_").rpartition(".")
        owners = [method for method in methods if key in method.settings and role in ("", method.role, method.name)]
        if not owners:
            keys = [key for method in methods for key in method.settings]
            names = " or ".join(method.name for method in methods)
            raise InputError(f"--set {typed} is no setting of {names}. {suggest(key, keys) if keys else ''}".strip())
        for owner in owners:
            values = updated.setdefault(owner.name, {})
            if value is None or value == "":
                values.pop(key, None)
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
            for key, field in model.model_fields.items():
                entry = settings.setdefault(key, {"default": field.default, "summary": field.description, "kinds": []})
                entry["kinds"].append(kind)
        return {"name": name, "summary": inspect.getdoc(models[kinds[0]]), "kinds": kinds, "settings": settings}

    def default(role: Role) -> Json:
        choices = " and ".join(f"{_AUTO[kind][role]} for {kind}" for kind in _AUTO)
        return {"name": "auto", "summary": f"The default: {choices}.", "kinds": list(_AUTO), "settings": {}}

    return {
        plural: [
            default(role),
            *(describe(role, name) for name in dict.fromkeys(n for roles in _BUILT_IN.values() for n in roles[role])),
        ]
        for role, plural in zip(ROLES, ("surrogates", "strategies"), strict=True)
    }
