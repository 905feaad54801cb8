"""Finds the built-in methods by their file names, and imports only those that are asked for.

A file holds a method if it defines a class of its own name: `batch_ensemble.py` has `BatchEnsemble`, which users call
`batch-ensemble`. Files and folders whose names begin with an underscore are passed over.
"""

import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any


@cache
def _modules(package: str) -> list[str]:
    """The full names of the package's public modules, and of those in its folders."""
    found: list[str] = []
    for module in sorted(pkgutil.iter_modules(import_module(package).__path__), key=lambda module: module.ispkg):
        if not module.name.startswith("_"):
            found += _modules(f"{package}.{module.name}") if module.ispkg else [f"{package}.{module.name}"]
    return found


def methods_in(package: str, ending: str = "") -> Iterator[type[Any]]:
    """Yield the package's methods. With `ending`, only those whose file names end so, the closest match first."""
    stems = {module: _folded(module.rpartition(".")[2]) for module in _modules(package)}
    matching = [module for module, stem in stems.items() if stem.endswith(_folded(ending))]
    for module in sorted(matching, key=lambda module: len(stems[module])) if ending else matching:
        members = vars(import_module(module)).items()
        yield from (found for name, found in members if isinstance(found, type) and name.lower() == stems[module])


def lazy_exports(module: str, packages: Sequence[str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Make a module's `__getattr__` and `__dir__`, by which it exports the methods of `packages`."""

    def find(name: str) -> Any:
        for package in packages if name[:1].isupper() else ():
            for method in methods_in(package, name):
                if method.__name__ == name:
                    return method
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    def names() -> list[str]:
        return sorted({*vars(sys.modules[module]), *(m.__name__ for package in packages for m in methods_in(package))})

    return find, names


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
