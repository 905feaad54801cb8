"""How often early stopping stops a campaign's winner, and how many steps it saves, when the length is tuned too.

    python benchmarks/tuning/early_stopping.py [CAMPAIGNS [STRATEGY [FAMILY...]]]

The winner is the trial that would have had the best result, had every trial run to its end.
"""

import logging
import math
import sys
import zlib

import numpy as np

import acquire

SPACE = {
    "parameters": {
        "lr": {"type": "float", "low": 1e-4, "high": 1, "log": True},
        "decay": {"type": "float", "low": 0, "high": 1},
        "epochs": {"type": "int", "low": 2, "high": 100, "log": True},
    },
    "minimize": ["loss"],
}
TRIALS = 25


def floor(lr, decay):
    return 0.1 * (math.log10(lr) + 2.3) ** 2 + 0.2 * (decay - 0.3) ** 2 + 0.1


def noise(size, *point):
    return size * np.random.default_rng(zlib.crc32(repr(point).encode())).normal(size=point[-1])


def cosine(lr, decay, epochs):
    """The loss falls mostly as the learning rate anneals, so a long run trails a short one for most of its steps."""
    step = np.arange(1, epochs + 1)
    return floor(lr, decay) + step**-0.5 + 0.3 * (1 + np.cos(np.pi * step / epochs))


def saturating(lr, decay, epochs):
    """A small learning rate starts slowly, and each report is noisy."""
    step = np.arange(1, epochs + 1)
    return floor(lr, decay) + np.exp(-0.6 * lr**0.35 * step) + noise(0.003, lr, decay, epochs)


def stepped(lr, decay, epochs):
    """The learning rate drops at a half and three quarters of the run, and a large one gains most from that."""
    step = np.arange(1, epochs + 1)
    rate = lr * 0.1 ** ((step > epochs / 2) * 1.0 + (step > 3 * epochs / 4))
    return floor(lr, decay) + 0.8 * step**-0.7 + 0.8 * rate**0.3


def overfitting(lr, decay, epochs):
    """A long run overfits unless its weights decay, so the best length is not the longest."""
    step = np.arange(1, epochs + 1)
    return floor(lr, decay) + 1.5 / (1 + step) + 0.002 * step * (1 - decay) + noise(0.002, lr, decay, epochs)


def linear(lr, decay, epochs):
    """The learning rate warms up, and then falls in a straight line. Kept out of the rule's design."""
    step = np.arange(1, epochs + 1)
    rate = np.minimum(10 * step / epochs, (1 - step / epochs) / 0.9)
    return floor(lr, decay) + 1.2 * step**-0.4 + 0.3 * rate + noise(0.002, lr, decay, epochs)


FAMILIES = {family.__name__: family for family in (cosine, saturating, stepped, overfitting, linear)}


def campaign(family, seed, strategy=None):
    """Return whether the winner was stopped, the loss that this cost, the steps run, and those that were planned."""

    def objective(**point):
        yield from family(**point)

    tuning = acquire.tune(SPACE, objective=objective, budget=TRIALS, db=":memory:", seed=seed, strategy=strategy)
    tuning.run()
    trials = [trial for round in tuning.history()["rounds"] for trial in round["proposals"]]
    winner = min(trials, key=lambda trial: family(**trial["parameters"])[-1])
    run, planned = sum(len(t["progress"]) for t in trials), sum(t["parameters"]["epochs"] for t in trials)
    lost = tuning.status()["metrics"]["loss"] - family(**winner["parameters"])[-1]
    return winner["state"] == "stopped", lost, run, planned


def main(campaigns="50", strategy="auto", *names):
    logging.getLogger("acquire").setLevel(logging.ERROR)
    names = names or list(FAMILIES)
    rows = {name: [] for name in names}
    for seed in range(int(campaigns)):
        name = names[seed % len(names)]
        rows[name].append(campaign(FAMILIES[name], seed, strategy))
    rows["all"] = [row for name in names for row in rows[name]]
    for name, results in rows.items():
        stopped, _, run, planned = np.sum(results, axis=0)
        print(
            f"{name:12} winner stopped in {stopped:.0f} of {len(results)}, for a loss at most "
            f"{max(row[1] for row in results):.4f} higher; {1 - run / planned:.1%} of steps saved"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
