"""Defines the base classes of a space's parts, and of every surrogate's and strategy's settings."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Settings(Checked):
    """A surrogate's or a strategy's settings. The string below a field is its help."""


def field_help(model: type[BaseModel]) -> dict[str, str]:
    """Read each field's help from the source. Pydantic can do so as a class is defined, which slows every command."""
    classes = (cls for cls in reversed(model.__mro__) if issubclass(cls, Settings))
    return {name: text for cls in classes for name, text in _own_field_help(cls).items()}


@cache
def _own_field_help(cls: type) -> dict[str, str]:
    found = {}
    (definition,) = ast.parse(inspect.getsource(cls)).body
    for statements in pairwise(ast.iter_child_nodes(definition)):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found
