"""Searches measured screens in batches of five, beside BayBE's cached runs and extra trees."""

import argparse
import json
import logging
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from screens import BATCH, Screen, generated, measured, published
from sklearn.ensemble import ExtraTreesRegressor

import acquire

BAYBE = json.loads(Path(__file__).with_name("baybe.json").read_text())
SHARE_AFTER = 40


def by_acquire(screen: Screen, seed: int, *, with_smiles: bool = True) -> list[int]:
    descriptors = {name: pd.DataFrame(found.items(), columns=[name, "smiles"]) for name, found in screen.smiles.items()}
    options = {"descriptors": descriptors} if with_smiles else {}
    campaign = acquire.tune(screen.rows.assign(gain=None), maximize="gain", seed=seed, db=":memory:", **options)
    tried: list[int] = []
    while not screen.is_over(tried):
        rows = [int(trial.id) for trial in campaign.ask(BATCH)]
        campaign.tell({row: screen.gains[row] for row in rows})
        tried += rows
    return tried


def by_trees(screen: Screen, seed: int) -> list[int]:
    """Start at random, and then take the rows with the highest mean plus deviation over 50 extra trees."""
    x, tried = screen.rows.to_numpy(), np.random.default_rng(seed).permutation(len(screen.rows))[:BATCH].tolist()
    while not screen.is_over(tried):
        forest = ExtraTreesRegressor(50, random_state=seed).fit(x[tried], screen.gains[tried])
        each = np.array([tree.predict(x) for tree in forest.estimators_])
        tried += [row for row in np.argsort(-each.mean(0) - each.std(0)).tolist() if row not in tried][:BATCH]
    return tried


def with_error(values: list[float]) -> str:
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.1f}"


def show_passes(title: str, screens: list[Screen], runs: list[list[int]]) -> None:
    passed = sum(screen.is_passed(run) for screen, run in zip(screens, runs, strict=True))
    print(f"{title}: {passed} of {len(runs)} pass, in {with_error(list(map(len, runs)))} experiments", flush=True)


def reactions(title: str, screens: list[Screen]) -> None:
    for with_smiles, source in ((True, "SMILES"), (False, "names")):
        started = time.process_time()
        runs = [by_acquire(screen, seed, with_smiles=with_smiles) for seed, screen in enumerate(screens)]
        seconds = (time.process_time() - started) * BATCH / sum(map(len, runs))
        show_passes(f"{title}, acquire from {source} ({seconds:.2f} s a batch)", screens, runs)
    if peer := BAYBE.get(title):
        show_passes(f"{title}, BayBE ({peer['seconds a batch']} s a batch)", screens[: len(peer["runs"])], peer["runs"])


def materials(title: str, screen: Screen, seeds: int) -> None:
    screen = Screen(screen.rows, screen.gains, SHARE_AFTER)
    runs = {
        "acquire": [by_acquire(screen, seed) for seed in range(seeds)],
        "BayBE": BAYBE[title]["runs"],
        "trees": [by_trees(screen, seed) for seed in range(seeds)],
    }
    for tuner, tried in runs.items():
        shares = [100 * screen.share_of_top(run[:SHARE_AFTER]) for run in tried]
        print(f"{title}, {tuner}: {with_error(shares)}% of the top twentieth, over {len(tried)} seeds", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the tables")
    parser.add_argument("--parts", nargs="*", default=["arylation", "generated", "materials"])
    parser.add_argument("--reactions", nargs="+", type=Path, default=[], help="more tables, as GAUCHE ships them")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    screens = measured(options.data)
    if "arylation" in options.parts:
        reactions("direct arylation", [screens["direct arylation"]] * 50)
    if "materials" in options.parts:
        for name in ("crossed barrel", "perovskite"):
            materials(name, screens[name], 20)
    if "generated" in options.parts:
        reactions("generated reactions", [generated(options.data, seed) for seed in range(40)])
    for path in options.reactions:
        reactions(path.stem, [published(path)] * 30)


if __name__ == "__main__":
    main()
