"""Test log-likelihood on the standard splits of concrete, energy and power, beside MC dropout's published figures."""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import acquire

# The target, and the log-likelihood after a grid search (Gal's DropoutUncertaintyExps).
SETS = {"concrete": ("strength", -2.93), "energy": ("heating_load", -1.21), "power": ("power_output", -2.80)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--splits", type=int, default=20, help="of concrete and energy; power has at most 5")
    parser.add_argument("--surrogates", default="dropout,auto")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    print("| set | splits | published | surrogate | log-likelihood | RMSE |\n" + "| --- " * 6 + "|")
    for name in options.sets:
        (target, published), rows = SETS[name], pd.read_csv(options.data / f"{name}.csv")
        splits, count = np.load(options.data / f"{name}_splits.npz"), min(options.splits, 5 if name == "power" else 20)
        results = pd.DataFrame(
            result
            for train, test in zip(splits["train"][:count], splits["test"], strict=False)
            for result in acquire.evaluate(
                rows.iloc[train], target, test=rows.iloc[test], surrogate=options.surrogates, device="cpu"
            )["results"]
        )
        for surrogate, own in results.groupby("surrogate", sort=False):
            cells = (f"{own[key].mean():.2f} ± {own[key].sem():.2f}" for key in ("log_likelihood", "rmse"))
            print(f"| {name} | {count} | {published:.2f} | `{surrogate}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
