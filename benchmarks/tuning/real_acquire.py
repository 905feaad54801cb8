"""acquire on a YAHPO task, with its defaults. Each function generates errors, as those of `real_peers` do."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from yahpo import EPOCHS, HELD_OUT, SOURCES_ONLY, TUNED_ON, Task

_RELATED_TASKS, _RELATED_TRIALS = 5, 50
_MOST_EPOCHS = 20 * EPOCHS


def _campaign(parameters: dict, seed: int, **options):
    import acquire

    space = {"parameters": parameters, "minimize": ["error"]}
    return acquire.tune(space, seed=seed, db=":memory:", device="cpu", **options)


def full_trials(task: Task, seed: int, **options) -> Iterator[float]:
    campaign = _campaign(task.parameters, seed, **options)
    while True:
        (trial,) = campaign.ask(1)
        yield (error := task.error(trial.parameters))
        campaign.tell({trial.id: error})


def _random_trials(task: Task, seed: int, count: int) -> list[dict]:
    return [trial.parameters for trial in _campaign(task.parameters, seed, strategy="random").ask(count)]


def from_related(task: Task, seed: int, shuffled: bool = False) -> Iterator[float]:
    """Learn from quasi-random trials on other tasks of the same scenario, drawn by the seed."""
    random, tables = np.random.default_rng(seed), []
    for name in random.choice(task.others, _RELATED_TASKS, replace=False):
        other = Task(task.folder, name)
        points = _random_trials(other, int(random.integers(2**31)), _RELATED_TRIALS)
        errors = [other.error(point) for point in points]
        tables.append(pd.DataFrame(points).assign(error=random.permutation(errors) if shuffled else errors))
    return full_trials(task, seed, learn_from=tables)


@cache
def tuned_trials(folder: Path, name: str, seed: int) -> pd.DataFrame:
    task, rows = Task(folder, name), []
    campaign = _campaign(task.parameters, seed)
    for _ in range(_RELATED_TRIALS):
        (trial,) = campaign.ask(1)
        rows.append(trial.parameters | {"error": task.error(trial.parameters)})
        campaign.tell({trial.id: rows[-1]["error"]})
    return pd.DataFrame(rows)


def from_tuned(task: Task, seed: int) -> Iterator[float]:
    """Learn from acquire's own campaigns on the five other listed tasks of the same scenario."""
    names = [name for name in TUNED_ON + HELD_OUT + SOURCES_ONLY if name in task.others]
    return full_trials(task, seed, learn_from=[tuned_trials(task.folder, name, seed) for name in names])


def with_fidelity(task: Task, seed: int) -> Iterator[float]:
    """A promoted trial is charged from its checkpoint."""
    epoch = {"type": "int", "low": 1, "high": EPOCHS, "fidelity": True}
    campaign, reached = _campaign(task.parameters | {"epoch": epoch}, seed), {}
    while True:
        (trial,) = campaign.ask(1)
        folder, last = trial.reason["checkpoint"], trial.parameters["epoch"]
        for epoch in range(reached.get(folder, 0) + 1, last + 1):
            yield (error := task.error(trial.parameters | {"epoch": epoch}))
        reached[folder] = last
        campaign.tell({trial.id: error})


def with_reports(task: Task, seed: int) -> Iterator[float]:
    """The script knows of no fidelity, and reports each epoch."""
    errors = []

    def train(**point):
        for epoch in range(1, EPOCHS + 1):
            errors.append(task.error(point | {"epoch": epoch}))
            yield errors[-1]

    def stop_once_spent(status: dict) -> None:
        if len(errors) >= _MOST_EPOCHS:
            raise InterruptedError

    with suppress(InterruptedError):
        _campaign(task.parameters, seed, objective=train, budget=_MOST_EPOCHS).run(stop_once_spent)
    return iter(errors)
