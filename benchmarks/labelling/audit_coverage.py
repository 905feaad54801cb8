"""How often the audit's 95% interval holds the model's true score, and how often --until stops short of its goal.

The truth is the score on 20,000 fresh rows from the generator of the pool.
"""

import argparse
import logging

import numpy as np
import torch

import acquire
from acquire.loops.labelling.snapshot import Snapshot

POOL_ROWS, TRUE_ROWS = 3000, 20_000


def rows(task: str, count: int, random: np.random.Generator) -> dict:
    x = random.normal(size=(count, 4))
    signal = x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] * x[:, 3] / 2
    if task == "regress":
        return {"x": x, "y": signal + 0.3 * random.standard_t(5, count)}
    return {"x": x, "y": np.digitize(signal + 0.2 * random.normal(size=count), [-0.6, 0.6])}


def ended(task: str, seed: int, **options) -> tuple[dict, float]:
    """The last status, and the true score of its model."""
    random = np.random.default_rng(seed)
    campaign = acquire.label(
        rows(task, POOL_ROWS, random),
        simulate=True,
        surrogate="gp",
        set={"tune_on": 60},
        seed=seed,
        db=":memory:",
        **options,
    )
    status, fresh = campaign.run(), rows(task, TRUE_ROWS, random)
    snapshot, fitter, cpu = Snapshot.of(campaign._stored), campaign._rounds.fitter, torch.device("cpu")
    features = fitter.encoded(snapshot, cpu).encoder.array.scaler(fresh["x"])
    guesses = np.array([float(p["prediction"]) for p in fitter.fit(snapshot, cpu).predict(features)])
    return status, np.mean(guesses == fresh["y"]) if task == "classify" else np.mean((guesses - fresh["y"]) ** 2) ** 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=200)
    seeds = range(parser.parse_args().campaigns)
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    for task in ("classify", "regress"):
        runs = [ended(task, seed, audit=0.3, batch=50, budget=150) for seed in seeds]
        held = sum(s["quality"]["interval"][0] <= truth <= s["quality"]["interval"][1] for s, truth in runs)
        bias = np.mean([status["quality"]["value"] - truth for status, truth in runs])
        print(f"{task}: the interval held the truth in {held} of {len(runs)}; mean error {bias:+.4f}", flush=True)
    runs = [ended("classify", seed, audit=0.6, batch=60, budget=420, until=0.7) for seed in seeds[::2]]
    stopped = [truth for status, truth in runs if status["goal"]["met"]]
    print(f"--until 0.7 stopped {len(stopped)} of {len(runs)}, and {sum(t < 0.7 for t in stopped)} of those too early")


if __name__ == "__main__":
    main()
