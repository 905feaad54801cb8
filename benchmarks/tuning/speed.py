"""Seconds for one ask and tell, beside Optuna's GP (both on SQLite) and Ax (in memory). They take turns."""

import argparse
import tempfile
import time
import warnings
from statistics import median

import numpy as np
import optuna
import torch
from botorch import test_functions as functions
from problems import Problem, box
from tuners import Acquire, Ax, Optuna

PROBLEMS = {
    "Branin": box(functions.Branin(), 50),
    "Hartmann-6": box(functions.Hartmann(6), 50),
    "Levy-10": box(functions.Levy(10), 50),
}
TIMED = 10


def step(tuner, problem: Problem, clock=time.perf_counter) -> float:
    started = clock()
    ((handle, point),) = tuner.ask(1)
    asked = clock()
    values = problem.truth(point)
    telling = clock()
    tuner.tell(handle, values)
    return asked - started + clock() - telling


def preload(tuner, problem: Problem, count: int) -> None:
    """The same random trials for each tuner."""
    random = np.random.default_rng(0)
    ranges = {name: (parameter["low"], parameter["high"]) for name, parameter in problem.parameters.items()}
    points = [{name: random.uniform(*ends) for name, ends in ranges.items()} for _ in range(count)]
    trials = [(point, problem.truth(point)[0]) for point in points]
    if isinstance(tuner, Acquire):
        tuner.campaign.tell([point | {"first": value} for point, value in trials])
    elif isinstance(tuner, Optuna):
        shapes = {name: optuna.distributions.FloatDistribution(*ends) for name, ends in ranges.items()}
        tuner.study.add_trials(optuna.trial.create_trial(params=p, distributions=shapes, value=v) for p, v in trials)
    else:
        for point, value in trials:
            tuner.tell(tuner.client.attach_trial(point), [value])


def measure(problem: Problem, *, trials: int, preloaded: bool, with_ax: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        tuners = {
            # A restart's first trials need no model, and would flatter the time.
            "acquire": Acquire(problem, 0, f"{folder}/acquire.db", set={"restarts": False}),
            "Optuna GP": Optuna(problem, 0, "GPSampler", f"sqlite:///{folder}/optuna.db"),
        }
        if with_ax:
            tuners["Ax"] = Ax(problem, 0)
            tuners["Ax"].client.configure_generation_strategy(initialize_with_center=False)
        for name, tuner in tuners.items():
            # Ax would take a minute to get there by itself.
            if preloaded or name == "Ax":
                preload(tuner, problem, trials - 1)
            for _ in range(1 if preloaded or name == "Ax" else trials):
                step(tuner, problem)
        seconds = [[step(tuner, problem) for tuner in tuners.values()] for _ in range(TIMED)]
    return dict(zip(tuners, map(median, zip(*seconds, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without-ax", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    print("| function | trials | acquire | Optuna GP | Ax | acquire over Optuna GP | acquire over Ax |")
    print("| --- " * 7 + "|")
    for name, trials in [*((name, 50) for name in PROBLEMS), ("Hartmann-6", 1000)]:
        with_ax = trials == 50 and not options.without_ax
        found = measure(PROBLEMS[name], trials=trials, preloaded=trials > 50, with_ax=with_ax)
        times = [f"{found[tuner]:.3f}" if tuner in found else "" for tuner in ("acquire", "Optuna GP", "Ax")]
        ratios = [f"{found['acquire'] / found[peer]:.2f}" if peer in found else "" for peer in ("Optuna GP", "Ax")]
        print(f"| {name} | {trials:,} |", " | ".join([*times, *ratios]), "|", flush=True)


if __name__ == "__main__":
    main()
