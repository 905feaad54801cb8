"""Surrogates and strategies by name, and the settings that --set gives them.

Nothing here imports torch until a method is loaded.
"""

import ast
import inspect
import pkgutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast, runtime_checkable

from pydantic import BaseModel, ValidationError

from acquire.discovery import methods_in
from acquire.errors import InputError, listed, suggest
from acquire.settings import Json, field_help
from acquire.tasks import task_named

if TYPE_CHECKING:
    from acquire.spaces.space import Space

Role = Literal["surrogate", "strategy"]
ROLES: tuple[Role, Role] = ("surrogate", "strategy")

_KINDS = ("labelling", "tuning", "bandit")
_STRATEGY_FOLDERS = {"labelling": "pool", "tuning": "space", "bandit": "bandit"}
# By kind. A labelling campaign's strategy is named by its task.
_AUTO: dict[str, dict[Role, str]] = {
    "labelling": {"surrogate": "auto"},
    "tuning": {"surrogate": "gp", "strategy": "ei"},
    "bandit": {"surrogate": "ensemble", "strategy": "thompson"},
}
_AUTO_SUMMARIES: dict[Role, str] = {
    "surrogate": "The default: a weighted mixture of GPs, ensembles and trees. Tuning uses gp; bandits, ensemble.",
    "strategy": "The default: coverage for classes, lcmd for values, ei for tuning, and thompson for a bandit.",
}


class UnknownSetting(InputError):
    """--set names a setting that none of the chosen methods has."""


@runtime_checkable
class _Renamed(Protocol):
    """A built-in method that users know by another name than its file's. The file's name ends with it."""

    known_as: str


@runtime_checkable
class _ForOneTask(Protocol):
    """A built-in method that serves only this task. `catalogue` lists it under the task's name."""

    only_task: str


@dataclass(frozen=True)
class Method:
    """A surrogate or strategy, ready to use, under the name that rounds record."""

    role: Role
    name: str
    instance: Any

    @property
    def settings(self) -> Json:
        """Its settings, under the keys that are stored."""
        if self._is_adapter:
            return dict(self.instance.settings())
        return self.instance.model_dump(mode="json", by_alias=True) if isinstance(self.instance, BaseModel) else {}

    def stored_key(self, key: str) -> str:
        """The key under which a setting is stored. A renamed setting keeps its first key, as its alias."""
        if self._is_adapter:
            return next((known for known in self.settings if known.lower() == key.lower()), key)
        fields = type(self.instance).model_fields if isinstance(self.instance, BaseModel) else {}
        return (fields[key].alias if key in fields else None) or key

    def changed(self, values: Mapping[str, object]) -> "Method":
        """The same method with other settings, which are checked."""
        if not values:
            return self
        try:
            if self._is_adapter:
                read = {self.stored_key(key): _literal(value) for key, value in values.items()}
                return Method(self.role, self.name, self.instance.with_settings(read))
            merged = {self.stored_key(key): value for key, value in (dict(self.instance) | dict(values)).items()}
            return Method(self.role, self.name, type(self.instance)(**merged))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(f"--set {key}={first['input']} does not suit {self.name}. {first['msg']}.") from None

    @property
    def _is_adapter(self) -> bool:
        from acquire.surrogates.base import Adapter

        return isinstance(self.instance, Adapter)


def _literal(value: object) -> object:
    """Read `5`, `true`, `none` or `(10, 10)` as Python would. Another library's settings have no types to go by."""
    if not isinstance(value, str):
        return int(value) if isinstance(value, Integral) and not isinstance(value, bool) else value
    try:
        return ast.literal_eval(value.capitalize() if value.lower() in ("true", "false", "none") else value)
    except (ValueError, SyntaxError):
        return value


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


class _HasTask(Protocol):
    task: str


@runtime_checkable
class _HasDefaults(Protocol):
    def default_method(self, role: str) -> str | None: ...


@runtime_checkable
class _HasSpace(Protocol):
    @property
    def space(self) -> "Space": ...


def method_of(settings: HasMethods, role: Role, method_objects: Mapping[Role, object]) -> Method:
    """Load the campaign's surrogate or strategy, with its settings. `method_objects` were passed as objects."""
    method = _load(settings, role, _name_in(settings, role), method_objects.get(role))
    if any(":" in str(values.get("network")) for values in settings.overrides.values()):
        _look_in(settings.folder)
    if names := _candidate_names(method):
        return method.changed({"changes": {name: settings.overrides.get(name, {}) for name in names}})
    return method.changed(settings.overrides.get(method.name, {}))


def built_in_name(kind: str, method: object, role: Role = "surrogate") -> str | None:
    """The name of a method's class, if that is built in and serves this kind of campaign."""
    name = _name_of(type(method))
    return name if _built_in(kind, role, name) is type(method) else None


def changed_methods(settings: HasMethods, choices: Mapping[Role, object], changes: Mapping[str, object]) -> Json:
    """The settings' `surrogate`, `strategy` and `overrides`, after `choices` (None keeps one) and --set's `changes`."""
    names = {
        role: _name_in(settings, role) if choice is None else _stored_name(settings.kind, role, choice)
        for role, choice in choices.items()
    }
    surrogate, strategy = (_load(settings, role, names[role], choices[role]) for role in ROLES)
    candidates = [_load(settings, "surrogate", name, None) for name in _candidate_names(surrogate)]
    overrides = _with_changes(settings.overrides, [*(candidates or [surrogate]), strategy], changes)
    if isinstance(settings, _HasSpace):
        from acquire.adapters import check_tuning

        first, second = (method.changed(overrides.get(method.name, {})).instance for method in (surrogate, strategy))
        check_tuning(settings.space, first, second, f"{surrogate.name} and {strategy.name}")
    return {**names, "overrides": overrides}  # type: ignore[dict-item]


def import_named(name: str, folder: str) -> Any:
    """Import a user's `module:attribute`, from Python's path or else the campaign's folder."""
    _look_in(folder)
    return pkgutil.resolve_name(name)


def import_or_refuse(name: str, folder: str, label: str) -> Any:
    """Import a user's `module:attribute`, or refuse it. `label` names the choice in the message."""
    try:
        return import_named(name, folder)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{label} cannot be imported ({error}). Check its module:attribute.") from None


def _built_ins(kind: str, role: Role, ending: str = "") -> Iterator[type[Any]]:
    """Yield the built-in methods that serve a kind of campaign, and whose file names have that ending."""
    from acquire.surrogates.base import ServesKinds

    package = "acquire.surrogates" if role == "surrogate" else f"acquire.strategies.{_STRATEGY_FOLDERS[kind]}"
    return (found for found in methods_in(package, ending) if not isinstance(found, ServesKinds) or kind in found.kinds)


@cache
def _built_in(kind: str, role: Role, name: str) -> type[Any] | None:
    return next((found for found in _built_ins(kind, role, name) if _name_of(found) == name), None)


def _name_of(method: type) -> str:
    return method.known_as if isinstance(method, _Renamed) else method.__module__.rpartition(".")[2].replace("_", "-")


def _name_in(settings: HasMethods, role: Role) -> str:
    return settings.surrogate if role == "surrogate" else settings.strategy


def _candidate_names(method: Method) -> Sequence[str]:
    """The surrogates whose settings this one takes in place of its own. An object keeps those that it was given."""
    from acquire.surrogates.base import HasCandidates

    is_object = method.name.startswith("<")
    return method.instance.candidate_names if isinstance(method.instance, HasCandidates) and not is_object else ()


def _look_in(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)


def _stored_name(kind: str, role: Role, choice: object) -> str:
    """What a campaign remembers of a name, a `module:attribute` or an object."""
    if not isinstance(choice, str):
        made = choice.func if isinstance(choice, partial) else choice
        return f"<{(made if isinstance(made, type) or inspect.isfunction(made) else type(made)).__name__.strip('<>')}>"
    if ":" in choice or "." in choice:
        return choice.strip() if ":" in choice else ":".join(choice.strip().rsplit(".", 1))
    name = choice.strip().lower()
    if name != "auto" and not _built_in(kind, role, name):
        known = list(dict.fromkeys(["auto", *map(_name_of, _built_ins(kind, role))]))
        fault = f"does not go with {kind}" if any(_built_in(other, role, name) for other in _KINDS) else "is unknown"
        raise InputError(f"--{role} {choice!r} {fault}. {suggest(name, known)}")
    return name


def _load(settings: HasMethods, role: Role, name: str, method_object: object | None) -> Method:
    """Load a method, with its default settings."""
    if name == "auto":
        own = settings.default_method(role) if isinstance(settings, _HasDefaults) else None
        name = own or _AUTO[settings.kind].get(role) or task_named(cast(_HasTask, settings).task).strategy
    if built_in := _built_in(settings.kind, role, name):
        return Method(role, name, built_in())
    label, is_object = f"--{role} {name}", name.startswith("<")
    if is_object and method_object is None:
        raise InputError(
            f"This campaign's {role} is a Python object, {name[1:-1]}. "
            f"Pass it again as acquire.resume(..., {role}=...), or choose another with --{role}."
        )
    found = method_object if is_object else import_or_refuse(name, settings.folder, label)
    from acquire.adapters import adapted, instance_of

    instance = _for_kind(instance_of(found, label), settings.kind, role, label)
    return Method(role, name, adapted(instance, role, settings.kind, label))


def _for_kind(instance: Any, kind: str, role: Role, label: str) -> Any:
    """Turn a built-in method of another kind of campaign into this kind's of the same name, with what was set."""
    own = type(instance)
    if not own.__module__.startswith("acquire."):
        return instance
    name = _name_of(own)
    wanted = _built_in(kind, role, name)
    if wanted is own or all(_built_in(other, role, name) is not own for other in _KINDS):
        return instance
    if wanted is None:
        known = listed(list(map(_name_of, _built_ins(kind, role))), 30)
        raise InputError(f"{label} does not go with {kind}. Those that do are {known}.")
    if unknown := sorted(instance.model_fields_set - wanted.model_fields.keys()):
        raise InputError(f"{label} has no {listed(unknown)} in {kind}. Leave it out.")
    return wanted(**{key: value for key, value in instance if key in instance.model_fields_set})


def _with_changes(
    overrides: Mapping[str, Json], methods: list[Method], changes: Mapping[str, object]
) -> dict[str, Json]:
    """Add --set's keys, plain or as `role.key`, to the overrides of the methods that have them."""
    updated = {name: dict(values) for name, values in overrides.items()}
    for typed, value in changes.items():
        role, _, key = typed.strip().lower().rpartition(".")
        role, key = role.replace("_", "-"), key.replace("-", "_")
        owners = [
            method
            for method in methods
            if method.stored_key(key) in method.settings and role in ("", method.role, method.name)
        ]
        if not owners:
            keys = [key for method in methods for key in method.settings]
            names = " or ".join(method.name for method in methods)
            advice = f" {suggest(key, keys)}" if keys else ""
            raise UnknownSetting(f"--set {typed} is no setting of {names}.{advice}")
        for owner in owners:
            values, stored = updated.setdefault(owner.name, {}), owner.stored_key(key)
            if value is None or value == "":
                values.pop(stored, None)
            elif callable(value):
                raise InputError(f"set cannot store a Python object as {key}. Pass surrogate=Ensemble({key}=...).")
            elif stored not in (changed := owner.changed({key: value}).settings):
                raise InputError(f"--set {typed}={value} cannot be stored. Give a number, a word or a list.")
            else:
                values[stored] = changed[stored]
    return updated


def catalogue() -> Json:
    """Describe the built-in methods. A name that several kinds of campaign have is listed once, with all settings."""

    def describe(role: Role, name: str) -> Json:
        models = {kind: found for kind in _KINDS if (found := _built_in(kind, role, name))}
        kinds, settings = list(models), Json()
        for kind, model in models.items():
            summaries = field_help(model)
            for key, field in ((key, field) for key, field in model.model_fields.items() if not field.exclude):
                entry = settings.setdefault(key, {"default": field.default, "summary": summaries.get(key), "kinds": []})
                entry["kinds"].append(kind)
                if field.alias:
                    settings[field.alias] = entry | {"summary": f"Another name for {key}."}
        return {"name": name, "summary": inspect.getdoc(models[kinds[0]]), "kinds": kinds, "settings": settings}

    def listing(role: Role) -> list[Json]:
        default = {"name": "auto", "summary": _AUTO_SUMMARIES[role], "kinds": list(_KINDS), "settings": {}}
        general = (found for kind in _KINDS for found in _built_ins(kind, role) if not isinstance(found, _ForOneTask))
        names = dict.fromkeys(map(_name_of, general))
        return [default, *(describe(role, name) for name in names if name != "auto")]

    methods = {"surrogates": listing("surrogate"), "strategies": listing("strategy")}
    for role in ROLES:
        for method in (found for found in _built_ins("labelling", role) if isinstance(found, _ForOneTask)):
            methods.setdefault(method.only_task, []).append(describe(role, _name_of(method)))
    return methods
