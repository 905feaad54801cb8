"""acquire and its peers, each with its defaults, behind one `ask`, `tell` and `recommend`."""

import logging

import numpy as np
import torch
from problems import Problem


class Acquire:
    def __init__(self, problem: Problem, seed: int, db: str = ":memory:", **options) -> None:
        import acquire

        self._objectives = problem.objectives
        if problem.rows is None:
            space = {"parameters": problem.parameters, "minimize": problem.objectives}
            self.campaign = acquire.tune(space, seed=seed, db=db, device="cpu", **options)
        else:
            untried = problem.rows.assign(first=None)
            self.campaign = acquire.tune(untried, minimize="first", seed=seed, db=db, device="cpu", **options)

    def ask(self, count: int) -> list[tuple[object, dict]]:
        return [(trial.id, trial.parameters) for trial in self.campaign.ask(count)]

    def tell(self, handle: object, values: list[float]) -> None:
        self.campaign.tell({handle: dict(zip(self._objectives, values, strict=True))})

    def recommend(self) -> dict:
        best = self.campaign.best()
        return (best["model_picks"] or best["best"])[0]["parameters"]


class Optuna:
    def __init__(self, problem: Problem, seed: int, sampler: str, storage: str | None = None) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._parameters = problem.parameters
        self.study = optuna.create_study(
            directions=["minimize"] * len(problem.objectives),
            sampler=getattr(optuna.samplers, sampler)(seed=seed),
            storage=storage,
        )

    def ask(self, count: int) -> list[tuple[object, dict]]:
        trials = (self.study.ask() for _ in range(count))
        return [(t, {name: self._suggest(t, name, p) for name, p in self._parameters.items()}) for t in trials]

    def tell(self, handle: object, values: list[float]) -> None:
        self.study.tell(handle, values)

    def recommend(self) -> dict:
        return self.study.best_params

    @staticmethod
    def _suggest(trial, name: str, parameter: dict) -> object:
        if parameter["type"] != "choice":
            suggest = trial.suggest_int if parameter["type"] == "int" else trial.suggest_float
            return suggest(name, parameter["low"], parameter["high"], log=parameter.get("log", False))
        if parameter.get("ordered"):
            return parameter["values"][trial.suggest_int(name, 0, len(parameter["values"]) - 1)]
        return trial.suggest_categorical(name, parameter["values"])


class Ax:
    def __init__(self, problem: Problem, seed: int) -> None:
        from ax.api.client import Client
        from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

        logging.disable(logging.WARNING)
        torch.manual_seed(seed)
        self._objectives = problem.objectives
        self.client = Client(random_seed=seed)
        self.client.configure_experiment(
            [
                ChoiceParameterConfig(name, p["values"], "str", is_ordered=False)
                if p["type"] == "choice"
                else RangeParameterConfig(name, (p["low"], p["high"]), p["type"], scaling="log" if "log" in p else None)
                for name, p in problem.parameters.items()
            ]
        )
        self.client.configure_optimization(", ".join(f"-{name}" for name in problem.objectives))

    def ask(self, count: int) -> list[tuple[object, dict]]:
        return list(self.client.get_next_trials(count).items())

    def tell(self, handle: object, values: list[float]) -> None:
        self.client.complete_trial(handle, dict(zip(self._objectives, values, strict=True)))

    def recommend(self) -> dict:
        return self.client.get_best_parameterization()[0]


TUNERS = {
    "acquire": Acquire,
    "Optuna GP": lambda problem, seed: Optuna(problem, seed, "GPSampler"),
    "Optuna TPE": lambda problem, seed: Optuna(problem, seed, "TPESampler"),
    "Ax": Ax,
}


def final_regret(tuner, problem: Problem, seed: int) -> float:
    random, tried = np.random.default_rng(seed), []
    while len(tried) < problem.trials:
        for handle, point in tuner.ask(problem.batch):
            tried.append(_nearest_row(problem, point, tried))
            tuner.tell(handle, problem.measure(tried[-1], random))
    return problem.regret(tried, tuner.recommend() if problem.noise else {})


def _nearest_row(problem: Problem, point: dict, tried: list[dict]) -> dict:
    """The peers take no list of candidates. Where a table is no full grid, they get its nearest untried row."""
    values = {name: parameter.get("values", []) for name, parameter in problem.parameters.items()}
    if problem.rows is None or len(problem.rows) == np.prod([len(levels) for levels in values.values()]):
        return point
    untried = [row for row in problem.rows[list(values)].to_dict("records") if row not in tried]
    return min(untried, key=lambda row: sum(((row[n] - point[n]) / np.ptp(v)) ** 2 for n, v in values.items()))
