"""Mushrooms as a bandit (Blundell et al. 2015): an edible one gives 5, a poisonous one 5 or -35, and passing 0."""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import acquire

STEPS, BATCH = 5000, 50


def regret(rows: pd.DataFrame, strategy: str, seed: int) -> float:
    """In expectation, against eating just the edible ones."""
    random, total = np.random.default_rng(seed), 0.0
    campaign = acquire.bandit(["eat", "pass"], strategy=strategy, refit=BATCH, seed=seed, device="cpu", db=":memory:")
    for _ in range(STEPS // BATCH):
        batch = rows.iloc[random.integers(len(rows), size=BATCH)]
        choices, is_edible = campaign.choose(batch.drop(columns="class")), (batch["class"] == "e").to_numpy()
        eats = np.array([choice.action == "eat" for choice in choices])
        rewards = eats * np.where(is_edible | (random.random(BATCH) < 0.5), 5, -35)
        campaign.tell({choice.id: reward for choice, reward in zip(choices, rewards, strict=True)})
        total += 5 * (is_edible & ~eats).sum() + 15 * (eats & ~is_edible).sum()
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    rows, uniform = pd.read_csv(options.data / "mushroom.csv"), None
    print("| strategy | cumulative regret | share of uniform play's |\n| --- | --- | --- |")
    for strategy in ("random", "thompson", "epsilon-greedy"):
        found = pd.Series([regret(rows, strategy, seed) for seed in range(options.seeds)])
        uniform = uniform or found.mean()
        print(f"| `{strategy}` | {found.mean():,.0f} ± {found.sem():,.0f} | {found.mean() / uniform:.1%} |", flush=True)


if __name__ == "__main__":
    main()
