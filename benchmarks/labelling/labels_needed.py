"""Test accuracy with acquire's defaults, beside scikit-activeml's strategies on the same features."""

import argparse
import logging
from pathlib import Path

import pandas as pd
import torch
from curves import learning_curves
from peers import STRATEGIES, peer_accuracies
from pools import task

POOLS = ["letter", "CLINC150", "MNIST columns", "MNIST images"]


def cell(accuracies) -> str:
    values = 100 * pd.Series(accuracies)
    return f"{values.mean():.1f} ± {values.sem():.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data")
    parser.add_argument("--pools", nargs="+", choices=POOLS, default=POOLS)
    parser.add_argument("--only", choices=["acquire", "peers"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, help="for acquire; the peers keep those of the pool")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)

    print("| pool | labels | acquire |", " | ".join(STRATEGIES), "| random, twice the labels |")
    print("| --- " * (len(STRATEGIES) + 4) + "|")
    notes = []
    for name in options.pools:
        found, cells = task(name, options.data), [""]
        if options.only != "peers":
            curves = learning_curves(
                found.pool, found.test, found.target, "accuracy", options.seeds or found.seeds,
                batch=found.batch, budget=found.labels, audit=0, device=options.device,
            )  # fmt: skip
            cells = [cell(curves[found.labels])]
            notes.append(f"{name}: " + ", ".join(f"{cell(curves[labels])} at {labels}" for labels in curves))
        if options.only != "acquire":
            peer = name.replace("images", "columns")
            arms = [*((strategy, found.labels) for strategy in STRATEGIES), ("random", 2 * found.labels)]
            cells += [cell(peer_accuracies(peer, task(peer, options.data), *arm)) for arm in arms]
        print(f"| {name} | {found.labels} |", " | ".join(cells), "|", flush=True)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
