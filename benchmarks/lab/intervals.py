"""Checks how often a result lies inside the 90% interval on its batch sheet, by the number of results before it."""

import argparse
import logging
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from screens import generated, measured
from standard_error import error_by_seed

import acquire

sys.path.append(str(Path(__file__).parents[1] / "tuning"))
from problems import groups

BANDS = [0, 9, 14, 24, 50]
FUNCTIONS = ("Branin", "Hartmann-3", "Branin, noise 2", "Styblinski-Tang-4")
TRIALS = 36


def intervals(campaign, measure, size: int, limit: float = -np.inf) -> Iterator[dict]:
    """Play a campaign that maximises, and yield each interval with its result. One under `limit` is told censored."""
    for before in range(0, TRIALS - size + 1, size):
        trials = campaign.ask(size)
        results = {trial.id: measure(trial) for trial in trials}
        for trial in (trial for trial in trials if "interval" in trial.reason):
            low, high = trial.reason["interval"]["gain"]
            yield {"results": before, "low": low, "high": high, "result": results[trial.id]}
        campaign.tell({id: result if result >= limit else f"<{limit}" for id, result in results.items()})


def campaigns(data: Path, seed: int) -> Iterator[dict]:
    random, size, common = np.random.default_rng(seed), (6, 4, 9)[seed % 3], {"seed": seed, "db": ":memory:"}
    screens = measured(data) | {"generated reaction": generated(data, seed)}
    plates = {"shared": ["temperature"], "results": {"gain": {"low": 0, "high": 100}}}
    cases = [(name, screen, {}, -np.inf) for name, screen in screens.items()]
    for name, screen, options, limit in [*cases, ("arylation in plates", screens["direct arylation"], plates, 5)]:
        campaign = acquire.tune(screen.rows.assign(gain=None), maximize="gain", **options, **common)
        played = intervals(campaign, lambda trial, gains=screen.gains: gains[int(trial.id)], size, limit)
        yield from (row | {"problem": name, "seed": seed} for row in played)
    problems = {name: problem for group in groups(data).values() for name, problem in group.items()}
    for name in FUNCTIONS[seed % 2 :: 2]:
        problem = problems[name]
        campaign = acquire.tune({"parameters": problem.parameters}, maximize="gain", **common)
        played = intervals(campaign, lambda trial, p=problem: -p.measure(trial.parameters, random)[0], size)
        yield from (row | {"problem": name, "seed": seed} for row in played)


def figures(rows: pd.DataFrame) -> pd.Series:
    """`error` is the standard error of the share `inside`. It counts seeds, and not trials."""
    below, above = rows["result"] < rows["low"], rows["result"] > rows["high"]
    inside = ~below & ~above
    error = error_by_seed(inside, rows["seed"])
    shares = {"inside": inside.mean(), "error": error, "below": below.mean(), "above": above.mean()}
    return pd.Series({"trials": len(rows), **shares})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the tables")
    parser.add_argument("--seeds", nargs=2, type=int, default=[100, 112], metavar=("FIRST", "END"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    rows = pd.DataFrame([row for seed in range(*options.seeds) for row in campaigns(options.data, seed)])
    for key in (pd.cut(rows["results"], BANDS), "problem"):
        print(rows.groupby(key, observed=True).apply(figures).round(3), end="\n\n")
    print(figures(rows).round(3).to_string())


if __name__ == "__main__":
    main()
