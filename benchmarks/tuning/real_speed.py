"""CPU seconds for one ask and tell, cold, with a fidelity and with earlier campaigns, beside Optuna's GP.

All keep their trials in memory, and take turns. The figure is the mean over trials 11 to 30.
"""

import argparse
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from botorch.test_functions import Hartmann
from problems import Problem, box
from speed import step
from tuners import Acquire, Optuna
from yahpo import EPOCHS, Task

UNTIMED, TIMED = 10, 20


def earlier_campaigns(problem: Problem) -> list[pd.DataFrame]:
    """Five tables of 50 trials on the same problem, so that none is dropped as unrelated."""
    points = [[point for _, point in Acquire(problem, seed, strategy="random").ask(50)] for seed in range(1, 6)]
    return [pd.DataFrame(each).assign(first=[problem.truth(point)[0] for point in each]) for each in points]


def measure(problem: Problem) -> dict[str, float]:
    epoch = {"type": "int", "low": 1, "high": EPOCHS, "fidelity": True}
    tuners = {
        "Optuna GP": Optuna(problem, 0, "GPSampler"),
        "acquire": Acquire(problem, 0),
        "with a fidelity": Acquire(Problem(problem.parameters | {"epoch": epoch}, problem.truth, 0, 0), 0),
        "with `--from`": Acquire(problem, 0, learn_from=earlier_campaigns(problem)),
    }
    seconds = [[step(tuner, problem, time.process_time) for tuner in tuners.values()] for _ in range(UNTIMED + TIMED)]
    return dict(zip(tuners, np.mean(seconds[UNTIMED:], 0), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds yahpo/")
    task = Task(parser.parse_args().data / "yahpo", "lcbench:189906")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    problems = {
        "Hartmann-6": box(Hartmann(6), 0),
        "LCBench": Problem(task.parameters, lambda point: [task.error(point)], 0, 0),
    }
    for name, problem in problems.items():
        print(name, *(f"{tuner} {seconds:.3f};" for tuner, seconds in measure(problem).items()), flush=True)


if __name__ == "__main__":
    main()
