"""On mammography, where a miss costs 10 and a false alarm 1: cost-aware decisions against the likeliest."""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import acquire

COSTS = {"actual": {1: {0: 10}, 0: {1: 1}}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    found = []
    for seed in range(options.seeds):
        rows = pd.read_csv(options.data / "mammography.csv").sample(frac=1, random_state=seed)
        campaign = acquire.label(
            rows[:7000], "calcification", simulate=True, budget=300, batch=50, seed=seed, db=":memory:"
        )
        campaign.run()
        decided, truth = campaign.model().decide(rows[7000:], costs=COSTS), rows["calcification"][7000:].to_numpy()
        wrong = {column: decided[column].astype(int).to_numpy() != truth for column in ("prediction", "action")}
        found.append({column: 1000 * np.mean(is_wrong * (1 + 9 * truth)) for column, is_wrong in wrong.items()})
    table = pd.DataFrame(found)
    for column, name in (("prediction", "the likeliest class"), ("action", "the least expected cost")):
        print(f"{name}: {table[column].mean():.1f} ± {table[column].sem():.1f} for each 1,000 rows")


if __name__ == "__main__":
    main()
