"""The default strategy against random on mixed, unbalanced and regression tables, at 200 labels."""

import argparse
import logging
from pathlib import Path

import pandas as pd
import torch
from curves import learning_curves

POOLS = {
    "adult.csv.gz": ("income", "balanced_accuracy"),
    "mammography.csv": ("calcification", "balanced_accuracy"),
    "concrete.csv": ("strength", "rmse"),
    "power.csv": ("power_output", "rmse"),
}
BATCH, BUDGET = 25, 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(POOLS)}")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)

    print("| pool | metric | surrogate | bald | random |\n| --- | --- | --- | --- | --- |")
    for file, (target, metric) in POOLS.items():
        rows = pd.read_csv(options.data / file).drop(columns="split", errors="ignore").sample(frac=1, random_state=0)
        cut = int(0.8 * len(rows))
        for surrogate in ("ensemble", "dropout", "gp"):
            finals = (
                learning_curves(
                    rows[:cut], rows[cut:], target, metric, options.seeds,
                    surrogate=surrogate, strategy=strategy, batch=BATCH, budget=BUDGET,
                )[BUDGET]
                for strategy in ("bald", "random")
            )  # fmt: skip
            cells = " | ".join(f"{final.mean():.3f} ± {final.sem():.3f}" for final in finals)
            print(f"| {file.split('.')[0]} | {metric} | {surrogate} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
