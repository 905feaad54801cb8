"""BatchBALD's experiments (Kirsch et al. 2019): MNIST under their network, and MNIST with near-copies of each row."""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pools import flat, mnist
from torch import nn

import acquire
from acquire.surrogates import Dropout

BATCH, SEED_LABELS_PER_CLASS = 10, 2


def their_network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5), nn.Dropout2d(0.5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 5), nn.Dropout2d(0.5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(1024, 128), nn.ReLU(), nn.Dropout(0.5), nn.Linear(128, 10)),
    ).to(memory_format=torch.channels_last)


def curve(pool: dict, test: dict, labels: int, seed: int, **options) -> dict[int, float]:
    """Test accuracy in percent, by number of labels, from a start with two labels of each class."""
    order = np.random.default_rng(seed).permutation(len(pool["y"]))
    first = np.concatenate([order[pool["y"][order] == digit][:SEED_LABELS_PER_CLASS] for digit in range(10)])
    known = np.where(np.isin(np.arange(len(order)), first), pool["y"], np.nan)
    # Rows at random need no model in between.
    batches = [30, 50, labels - 100] if options["strategy"] == "random" else [BATCH] * (labels // BATCH - 2)
    campaign = acquire.label(
        {"x": pool["x"], "y": known},
        test=test,
        batch=BATCH,
        budget=labels - len(first),
        seed=seed,
        db=":memory:",
        **options,
    )
    for size in [*batches, None]:
        batch = campaign.ask(size)
        campaign.tell({proposal.id: int(pool["y"][int(proposal.id)]) for proposal in batch})
    return {round["graded_on"]: 100 * round["metrics"]["accuracy"] for round in campaign.history()["rounds"]}


def report(name: str, curves: list[dict[int, float]], shown: list[int]) -> None:
    table = pd.DataFrame(curves)
    cells = [f"{table[labels].mean():.1f} ± {table[labels].sem():.1f}" for labels in shown]
    for goal in (90, 95):
        needed = np.median(
            [min((n for n, value in found.items() if value >= goal), default=np.inf) for found in curves]
        )
        cells.append(f"{needed:.0f}" if np.isfinite(needed) else f"over {shown[-1]}")
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds mnist.npz")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--test-rows", type=int, default=1000, help="a random sample")
    parser.add_argument("--labels", type=int, default=150)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--steps", type=int, default=450)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=["plain", "repeated"])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    pool, test = mnist(options.data, options.rows)
    random, shown = np.random.default_rng(0), [50, 100, options.labels]
    sample = random.permutation(len(test["y"]))[: options.test_rows]
    test = {key: values[sample] for key, values in test.items()}

    def run(name: str, pool: dict, test: dict, **given) -> None:
        seeds = range(options.seeds)
        report(name, [curve(pool, test, options.labels, s, device=options.device, **given) for s in seeds], shown)

    print("| experiment |", " | ".join(map(str, shown)), "| labels to 90% | labels to 95% |\n" + "| --- " * 6 + "|")
    if options.only != "repeated":
        theirs = Dropout(network=their_network, draws=options.draws, steps=options.steps, learning_rate=0.003)
        for strategy in ("batchbald", "random"):
            run(f"their network, {strategy}", pool, test, surrogate=theirs, strategy=strategy)
    if options.only != "plain":
        images = np.tile(pool["x"], (3, 1, 1))
        noisy = images + random.normal(0, 0.1 * images.std(), images.shape)
        repeated = flat({"x": noisy.astype(np.float32), "y": np.tile(pool["y"], 3)})
        dense = Dropout(draws=options.draws, rate=0.5)
        for name, strategy, settings in [
            ("batchbald", "batchbald", {}),
            ("bald", "bald", {}),
            ("bald, top-k", "bald", {"spread": "top"}),
            ("random", "random", {}),
        ]:
            run(f"repeated, {name}", repeated, flat(test), surrogate=dense, strategy=strategy, set=settings)


if __name__ == "__main__":
    main()
