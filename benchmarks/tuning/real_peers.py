"""Optuna, SMAC3 and Syne Tune on a YAHPO task, with their defaults.

Each is an endless generator of errors: one for each full trial or, `by_epoch`, one for each epoch that it pays for.
"""

import datetime
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
from yahpo import EPOCHS, Task


def optuna_errors(task: Task, seed: int, sampler: str, by_epoch: bool = False) -> Iterator[float]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.HyperbandPruner(1, EPOCHS, 3)
    # Hyperband's brackets follow from the study's name.
    study = optuna.create_study(study_name="task", sampler=getattr(optuna.samplers, sampler)(seed=seed), pruner=pruner)
    while True:
        trial, point = study.ask(), {}
        for name, p in task.parameters.items():
            if task.is_active(name, point) and p["type"] == "choice":
                point[name] = trial.suggest_categorical(name, p["values"])
            elif task.is_active(name, point):
                suggest = trial.suggest_int if p["type"] == "int" else trial.suggest_float
                point[name] = suggest(name, p["low"], p["high"], log=p["log"])
        for epoch in range(1 if by_epoch else EPOCHS, EPOCHS + 1):
            yield (error := task.error(point | {"epoch": epoch}))
            trial.report(error, epoch)
            if epoch < EPOCHS and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, error)


def smac_errors(task: Task, seed: int, by_epoch: bool = False) -> Iterator[float]:
    """With Hyperband, a promoted configuration is charged from its checkpoint."""
    import ConfigSpace
    import joblib
    import smac

    space = ConfigSpace.ConfigurationSpace(seed=seed)
    for name, p in task.parameters.items():
        if p["type"] == "choice":
            space.add(ConfigSpace.Categorical(name, p["values"]))
        else:
            kind = ConfigSpace.Integer if p["type"] == "int" else ConfigSpace.Float
            space.add(kind(name, (p["low"], p["high"]), log=p["log"]))
        for parent, values in p.get("when", {}).items():
            space.add(ConfigSpace.InCondition(space[name], space[parent], values))
    limits = {"n_trials": 150, "min_budget": 1, "max_budget": EPOCHS} if by_epoch else {"n_trials": 50}
    facade = smac.MultiFidelityFacade if by_epoch else smac.HyperparameterOptimizationFacade
    with tempfile.TemporaryDirectory() as folder, joblib.parallel_config("sequential"):
        scenario = smac.Scenario(space, deterministic=True, seed=seed, output_directory=Path(folder), **limits)
        tuner, reached = facade(scenario, lambda config, seed=0, budget=0: 0, logging_level=40), {}
        while True:
            asked = tuner.ask()
            last = round(asked.budget or EPOCHS)
            for epoch in range(min(reached.get(asked.config, 0) + 1, last) if by_epoch else last, last + 1):
                yield (error := task.error(dict(asked.config) | {"epoch": epoch}))
            reached[asked.config] = last
            tuner.tell(asked, smac.runhistory.TrialValue(error), save=False)


def syne_tune_errors(task: Task, seed: int, by_epoch: bool = False) -> Iterator[float]:
    """Conformal quantile regression, alone or within ASHA. It has no conditions, so it sets every parameter."""
    from syne_tune import config_space
    from syne_tune.backend.trial_status import Trial
    from syne_tune.optimizer.baselines import ASHACQR, CQR

    np.random.seed(seed)
    kinds = {
        ("int", False): config_space.randint,
        ("int", True): config_space.lograndint,
        ("float", False): config_space.uniform,
        ("float", True): config_space.loguniform,
    }
    space = {
        name: config_space.choice(p["values"]) if "values" in p else kinds[p["type"], p["log"]](p["low"], p["high"])
        for name, p in task.parameters.items()
    }
    scheduler = (
        ASHACQR(space, "error", "epoch", EPOCHS, random_seed=seed)
        if by_epoch
        else CQR(space, "error", random_seed=seed)
    )
    for number in count():
        trial = Trial(number, scheduler.suggest().config, datetime.datetime.now(datetime.UTC))
        scheduler.on_trial_add(trial)
        for epoch in range(1 if by_epoch else EPOCHS, EPOCHS + 1):
            result = {"error": task.error(trial.config | {"epoch": epoch}), "epoch": epoch}
            yield result["error"]
            if epoch == EPOCHS:
                scheduler.on_trial_complete(trial, result)
            elif scheduler.on_trial_result(trial, result) == "STOP":
                scheduler.on_trial_remove(trial)
                break
