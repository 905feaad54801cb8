"""Median final regret of acquire, Optuna and Ax. The peers' results are cached by their versions."""

import argparse
import json
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from problems import Problem, groups
from tuners import TUNERS, final_regret

PACKAGES = {"Optuna GP": "optuna", "Optuna TPE": "optuna", "Ax": "ax-platform"}
CACHE = Path(__file__).with_name("peers.json")


def seeds_for(tuner: str, group: str) -> int:
    if tuner == "Ax":
        return 5 if group == "standard" else 0
    return 50 if group == "reaction" else 10


def regrets(tuner: str, name: str, problem: Problem, seeds: int) -> np.ndarray:
    def measure() -> list[float]:
        return [final_regret(TUNERS[tuner](problem, seed), problem, seed) for seed in range(seeds)]

    if tuner not in PACKAGES or not seeds:
        return np.array(measure())
    key = f"{tuner} {version(PACKAGES[tuner])}; {name}; {problem.trials} trials; {seeds} seeds"
    if key not in _cached():
        measured = [float(f"{regret:.5g}") for regret in measure()]
        lines = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted((_cached() | {key: measured}).items()))
        CACHE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return np.array(_cached()[key])


def _cached() -> dict[str, list[float]]:
    return json.loads(CACHE.read_text()) if CACHE.exists() else {}


def summary(values: np.ndarray, group: str) -> str:
    if not len(values):
        return ""
    if group == "reaction":
        return f"{np.sum(values < 1)} of {len(values)} above 99"
    low, median, high = np.percentile(values.clip(min=0), [25, 50, 75])  # Published optima are rounded.
    return f"{median:.3g} ({low:.2g} to {high:.2g})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the tables")
    parser.add_argument("--groups", nargs="+", help="default: all")
    parser.add_argument("--tuners", nargs="+", choices=TUNERS, default=list(TUNERS))
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")

    for group, problems in groups(options.data).items():
        if options.groups and group not in options.groups:
            continue
        print(f"\n| {group} | trials |", " | ".join(options.tuners), "|")
        print("| --- " * (len(options.tuners) + 2) + "|")
        ratios = []
        for name, problem in problems.items():
            found = {tuner: regrets(tuner, name, problem, seeds_for(tuner, group)) for tuner in options.tuners}
            print(
                f"| {name} | {problem.trials} |", " | ".join(summary(v, group) for v in found.values()), "|", flush=True
            )
            if group == "unseen" and {"acquire", "Optuna GP"} <= set(found):
                ratios.append(np.median(found["acquire"]) / np.median(found["Optuna GP"]))
        if ratios:
            print(f"\nGeometric mean of acquire's median regret over Optuna GP's: {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    main()
