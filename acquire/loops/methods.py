"""Surrogates and strategies by name, and the settings that --set gives them."""

import inspect
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from acquire.errors import InputError, suggest
from acquire.storage.records import Json

Role = Literal["surrogate", "strategy"]
ROLES: tuple[Role, Role] = ("surrogate", "strategy")

# Named, not imported: a campaign loads only the methods that it uses.
_BUILT_IN: dict[Role, dict[str, str]] = {
    "surrogate": {
        "ensemble": "acquire.surrogates.ensemble:Ensemble",
        "dropout": "acquire.surrogates.dropout:Dropout",
        "gp": "acquire.surrogates.gp:GP",
    },
    "strategy": {
        "bald": "acquire.strategies.uncertainty:Bald",
        "entropy": "acquire.strategies.uncertainty:Entropy",
        "margin": "acquire.strategies.uncertainty:Margin",
        "random": "acquire.strategies.model_free:Random",
    },
}
_AUTO: dict[Role, str] = {"surrogate": "ensemble", "strategy": "bald"}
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


def stored_name(role: Role, choice: object) -> str:
    """What a campaign remembers of a name, a `module:attribute` or an object."""
    if not isinstance(choice, str):
        return f"<{(choice if isinstance(choice, type) else type(choice)).__name__}>"
    if ":" in choice:
        return choice
    name = choice.strip().lower()
    if name != "auto" and name not in _BUILT_IN[role]:
        raise InputError(f"--{role} {choice!r} is unknown. {suggest(name, ['auto', *_BUILT_IN[role]])}")
    return name


def load_method(role: Role, name: str, folder: str, supplied: object | None) -> Method:
    """With its default settings. `supplied` is the object that the caller passed, if any."""
    name = _AUTO[role] if name == "auto" else name
    if name.startswith("<"):
        if supplied is None:
            raise InputError(
                f"This campaign's {role} is a Python object, {name[1:-1]}. "
                f"Pass it again as acquire.resume(..., {role}=...), or choose another with --{role}."
            )
        found = supplied
    else:
        if name not in _BUILT_IN[role] and folder not in sys.path:
            sys.path.append(folder)
        try:
            found = pkgutil.resolve_name(_BUILT_IN[role].get(name, name))
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"--{role} {name} cannot be imported ({error}). Check its module:attribute.") from None
    if not callable(getattr(found, _ENTRY_POINT[role], None)):
        raise InputError(
            f"--{role} {name} has no method {_ENTRY_POINT[role]}(), so it is no {role}. Name one that has."
        )
    return Method(role, name, found() if isinstance(found, type) else found)


def with_changes(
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
    def describe(role: Role, name: str) -> Json:
        model = pkgutil.resolve_name(_BUILT_IN[role][name])
        settings = {key: {"default": f.default, "summary": f.description} for key, f in model.model_fields.items()}
        return {"name": name, "summary": inspect.getdoc(model), "settings": settings}

    return {
        plural: [
            {"name": "auto", "summary": f"The default: {_AUTO[role]}.", "settings": {}},
            *(describe(role, name) for name in _BUILT_IN[role]),
        ]
        for role, plural in zip(ROLES, ("surrogates", "strategies"), strict=True)
    }
