"""The default strategy against random with the same surrogate, on mixed, unbalanced and regression tables."""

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
BATCH, SHOWN = 25, [100, 200]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(POOLS)}")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)

    print("| pool | metric |", " | ".join(f"auto, {labels} | random, {labels}" for labels in SHOWN), "|")
    print("| --- " * (2 + 2 * len(SHOWN)) + "|")
    for file, (target, metric) in POOLS.items():
        rows = pd.read_csv(options.data / file).drop(columns="split", errors="ignore").sample(frac=1, random_state=0)
        cut = int(0.8 * len(rows))
        arms = [
            learning_curves(
                rows[:cut], rows[cut:], target, metric, options.seeds, strategy=strategy, batch=BATCH, budget=SHOWN[-1]
            )
            for strategy in ("auto", "random")
        ]
        cells = (f"{curves[n].mean():.3f} ± {curves[n].sem():.3f}" for n in SHOWN for curves in arms)
        print(f"| {file.split('.')[0]} | {metric} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
