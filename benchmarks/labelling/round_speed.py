"""Seconds for one BALD round at 500 labels on letter, beside baal, on one thread.

Both sides train 16-128-128-26 ReLU networks with AdamW for 400 steps of 64 labels, score the other
15,500 rows with 20 dropout draws or 8 members, and take the top 50. Ours is timed as a whole `ask`
on a SQLite file, so it includes reading the campaign and storing the batch. Imports are not timed.
"""

import argparse
import logging
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import letter
import numpy as np
import pandas as pd
import structlog
import torch
from baal.active.heuristics import BALD
from baal.bayesian.dropout import Dropout
from baal.ensemble import EnsembleModelWrapper
from baal.modelwrapper import ModelWrapper, TrainingArgs
from torch import nn
from torch.utils.data import TensorDataset

import acquire

LABELS, WIDTH, STEPS, MINIBATCH, DRAWS, MEMBERS, RATE = 500, 128, 400, 64, 20, 8, 0.2
NETWORK = {"width": WIDTH, "depth": 2, "activation": "relu", "steps": STEPS, "minibatch": MINIBATCH}
SAME_AS_BAAL = {"dropout": NETWORK | {"rate": RATE, "draws": DRAWS}, "ensemble": NETWORK | {"members": MEMBERS}}


def our_round(pool: pd.DataFrame, surrogate: str, settings: dict) -> float:
    partly = pool.assign(**{letter.TARGET: pool[letter.TARGET].where(pool.index < LABELS)})
    with tempfile.TemporaryDirectory() as folder:
        campaign = acquire.label(
            partly, letter.TARGET, strategy="bald", surrogate=surrogate, set=settings, device="cpu", db=f"{folder}/a.db"
        )
        started = time.perf_counter()
        batch = campaign.ask(letter.BATCH)
        seconds = time.perf_counter() - started
    assert len(batch) == letter.BATCH and "score" in batch[0].reason
    return seconds


def baal_round(pool: pd.DataFrame, surrogate: str) -> float:
    x = torch.tensor(pool.drop(columns=letter.TARGET).to_numpy(np.float32))
    x, y = (x - x.mean(0)) / x.std(0), torch.tensor(pd.factorize(pool[letter.TARGET])[0])
    labelled, unlabelled = TensorDataset(x[:LABELS], y[:LABELS]), TensorDataset(x[LABELS:], y[LABELS:])
    epochs = STEPS // -(-LABELS // MINIBATCH)

    started = time.perf_counter()
    layers = []
    for inputs in (x.shape[1], WIDTH):
        layers += [nn.Linear(inputs, WIDTH), nn.ReLU(), *([Dropout(RATE)] if surrogate == "dropout" else [])]
    network = nn.Sequential(*layers, nn.Linear(WIDTH, int(y.max()) + 1))
    arguments = TrainingArgs(None, MINIBATCH, epochs, use_cuda=False, workers=0, criterion=nn.CrossEntropyLoss())
    wrapper = (ModelWrapper if surrogate == "dropout" else EnsembleModelWrapper)(network, arguments)
    for _ in range(1 if surrogate == "dropout" else MEMBERS):
        for layer in network:
            if isinstance(layer, nn.Linear):
                layer.reset_parameters()
        arguments.optimizer = torch.optim.AdamW(network.parameters(), 0.01)
        wrapper.train_on_dataset(labelled)
        if surrogate == "ensemble":
            wrapper.add_checkpoint()
    arguments.batch_size = 1024
    batch = BALD()(wrapper.predict_on_dataset(unlabelled, DRAWS, verbose=False))[: letter.BATCH]
    seconds = time.perf_counter() - started
    assert len(batch) == letter.BATCH
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds letter.csv")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    torch.set_num_threads(1)
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    pool, _ = letter.pool_and_test(options.data)

    print("| surrogate | round | seconds | times as fast as baal |\n| --- | --- | --- | --- |")
    for surrogate, settings in SAME_AS_BAAL.items():
        rounds = {
            "baal": partial(baal_round, pool, surrogate),
            "acquire, top-k": partial(our_round, pool, surrogate, settings | {"spread": "top"}),
            "acquire, default batch rule": partial(our_round, pool, surrogate, settings),
            "acquire, all defaults": partial(our_round, pool, surrogate, {}),
        }
        # Taking turns shares any drift in the machine's speed. The first turn warms up.
        turns = [{name: play() for name, play in rounds.items()} for _ in range(options.repeats + 1)][1:]
        medians = {name: statistics.median(turn[name] for turn in turns) for name in rounds}
        for name, seconds in medians.items():
            print(f"| `{surrogate}` | {name} | {seconds:.2f} | {medians['baal'] / seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
