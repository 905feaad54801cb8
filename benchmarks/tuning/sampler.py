"""AcquireSampler beside acquire's own search on Branin: the regret after 30 trials, and the CPU time for them.

python benchmarks/tuning/sampler.py [SEEDS]
"""

import logging
import math
import sys
import time

import numpy as np
import optuna

import acquire
from acquire.integrations.optuna import AcquireSampler

BOUNDS = {"x": (-5, 10), "y": (0, 15)}
LEAST = 0.397887
TRIALS = 30


def branin(x, y):
    return (
        (y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6) ** 2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10
    )


def own(seed):
    parameters = {name: {"type": "float", "low": low, "high": high} for name, (low, high) in BOUNDS.items()}
    space = {"parameters": parameters, "minimize": ["loss"]}
    return acquire.tune(space, objective=branin, budget=TRIALS, seed=seed, db=":memory:").run()["metrics"]["loss"]


def sampler(seed):
    study = optuna.create_study(sampler=AcquireSampler(seed=seed))
    study.optimize(lambda trial: branin(*(trial.suggest_float(name, *ends) for name, ends in BOUNDS.items())), TRIALS)
    return study.best_value


def main(seeds="10"):
    logging.getLogger("acquire").setLevel(logging.ERROR)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    own(int(seeds))  # The first run pays for imports.
    for search in (own, sampler):
        started = time.process_time()
        regrets = np.log10([search(seed) - LEAST for seed in range(int(seeds))])
        error, seconds = regrets.std(ddof=1) / len(regrets) ** 0.5, (time.process_time() - started) / len(regrets)
        print(f"{search.__name__:8} log10 regret {regrets.mean():.2f} ± {error:.2f}; {seconds:.2f} CPU seconds a run")


if __name__ == "__main__":
    main(*sys.argv[1:])
