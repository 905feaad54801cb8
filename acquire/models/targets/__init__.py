"""The half of each task that needs tensors: one file, named as in `tasks`, that defines `TARGET`."""

from importlib import import_module

from acquire.models.targets.base import Target
from acquire.tasks import task_named


def target_type(task: str) -> type[Target]:
    task_named(task)  # A saved model may name a task that this version lacks.
    found: type[Target] = import_module(f"{__name__}.{task}").TARGET
    return found
