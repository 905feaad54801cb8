"""Test accuracy against labels on letter, for each surrogate and batch rule, through `acquire.label`."""

import argparse
from pathlib import Path

import letter
import torch
from curves import learning_curves

ARMS = {
    "ensemble, bald": ("ensemble", "bald", {}),
    "ensemble, random": ("ensemble", "random", {}),
    "ensemble, bald, spread=sample": ("ensemble", "bald", {"spread": "sample"}),
    "ensemble, bald, spread=top": ("ensemble", "bald", {"spread": "top"}),
    "ensemble, entropy": ("ensemble", "entropy", {}),
    "ensemble, margin": ("ensemble", "margin", {}),
    "dropout, bald": ("dropout", "bald", {}),
    "dropout, random": ("dropout", "random", {}),
    "gp, bald": ("gp", "bald", {}),
    "gp, random": ("gp", "random", {}),
}
SHOWN = [100, 200, 500, 1000]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds letter.csv")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    options = parser.parse_args()
    torch.set_num_threads(1)
    pool, test = letter.pool_and_test(options.data)

    print("| surrogate, strategy |", " | ".join(f"{labels:,}" for labels in SHOWN), "|")
    print("| --- " * (len(SHOWN) + 1) + "|")
    means = {}
    for arm in options.arms:
        surrogate, strategy, settings = ARMS[arm]
        curves = 100 * learning_curves(
            pool, test, letter.TARGET, "accuracy", options.seeds,
            surrogate=surrogate, strategy=strategy, set=settings, batch=letter.BATCH, budget=SHOWN[-1],
        )  # fmt: skip
        means[arm] = curves.mean()
        cells = " | ".join(f"{curves[labels].mean():.1f} ± {curves[labels].sem():.1f}" for labels in SHOWN)
        print(f"| {arm} | {cells} |", flush=True)
    for surrogate in ("ensemble", "dropout", "gp"):
        if {f"{surrogate}, bald", f"{surrogate}, random"} <= set(means):
            lead = (means[f"{surrogate}, bald"] - means[f"{surrogate}, random"]).loc[200:]
            print(f"\n{surrogate}: from 200 on, bald leads random by at least {lead.min():.1f} points.")


if __name__ == "__main__":
    main()
