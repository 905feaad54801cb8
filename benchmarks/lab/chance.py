"""Checks the stated chance of beating the best, and the advice to stop, over simulated campaigns."""

import argparse
import json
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

BANDS = [0, 0.05, 0.15, 0.3, 0.5, 0.7, 1]
FUNCTIONS = ("Branin", "Hartmann-3", "Branin, noise 2", "Styblinski-Tang-4")


def batches(campaign, measure, size: int, count: int) -> Iterator[dict]:
    """Play a campaign that maximises, and yield the advice before each batch with what then happened."""
    results, rows = [], []
    for _ in range(count):
        trials, advice = campaign.ask(size), campaign.status()["advice"]
        told = {trial.id: measure(trial) for trial in trials}
        if advice["verdict"]:
            spread = max(results) - np.median(results)
            rows.append(advice | {"best": max(results), "spread": spread, "beaten": max(told.values()) > max(results)})
        campaign.tell(told)
        results += told.values()
    return (row | {"size": size, "later": (max(results) - row["best"]) / (row["spread"] or 1)} for row in rows)


def campaigns(data: Path, seed: int) -> Iterator[dict]:
    random, size = np.random.default_rng(seed), (5, 3, 8)[seed % 3]
    for name, screen in (measured(data) | {"generated reaction": generated(data, seed)}).items():
        campaign = acquire.tune(screen.rows.assign(gain=None), maximize="gain", seed=seed, db=":memory:")
        played = batches(campaign, lambda trial, gains=screen.gains: gains[int(trial.id)], size, 45 // size)
        yield from (row | {"problem": name, "seed": seed} for row in played)
    problems = {name: problem for group in groups(data).values() for name, problem in group.items()}
    for name in FUNCTIONS[seed % 2 :: 2]:
        problem = problems[name]
        campaign = acquire.tune({"parameters": problem.parameters}, maximize="gain", seed=seed, db=":memory:")
        played = batches(campaign, lambda trial, p=problem: -p.measure(trial.parameters, random)[0], size, 36 // size)
        yield from (row | {"problem": name, "seed": seed} for row in played)


def figures(rows: pd.DataFrame) -> pd.Series:
    """`error` is the standard error of what happened minus what was stated. It counts seeds, and not batches."""
    error = error_by_seed(rows["beaten"] - rows["chance"], rows["seed"])
    means = {"stated": rows["chance"].mean(), "happened": rows["beaten"].mean()}
    return pd.Series({"batches": len(rows), **means, "error": error})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the tables")
    parser.add_argument("--seeds", nargs=2, type=int, default=[200, 212], metavar=("FIRST", "END"))
    parser.add_argument("--out", type=Path, help="also write every batch to this JSON file")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    rows = pd.DataFrame([row for seed in range(*options.seeds) for row in campaigns(options.data, seed)])
    if options.out:
        options.out.write_text(json.dumps(rows.to_dict("records")))
    for key in (pd.cut(rows["chance"], BANDS, include_lowest=True), "problem", "verdict"):
        print(rows.groupby(key, observed=True).apply(figures).round(2), end="\n\n")
    print(figures(rows).round(2).to_string())
    stops = rows[rows["verdict"] == "stop"]
    print(f"After {np.sum(stops['later'] > 0.1)} of {len(stops)} verdicts to stop, a tenth of the spread was gained.")


if __name__ == "__main__":
    main()
