"""The kinds of answer, in plain Python. Each is one file, named as `--task` names it, that defines `TASK`.

The half of a task that needs tensors is the file of the same name in `models/targets`.
"""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from acquire.errors import InputError
from acquire.tasks._several import Several
from acquire.tasks.base import Task


@cache
def task_named(name: str) -> Task:
    """Find a task. Several targets have their tasks' names, joined by commas."""
    if "," in name:
        return Several([task_named(one) for one in name.split(",")])
    names = [module.name for module in iter_modules(__path__) if module.name not in ("base", "_several")]
    if name not in names:
        raise InputError(f"--task {name} is unknown. Use {' or '.join(names)}.")
    task: Task = import_module(f"{__name__}.{name}").TASK
    return task
