"""CPU seconds for one BALD round at 500 labels, beside baal and the floor of its matrix products, on one thread.

The default surrogate is set beside baal's MC dropout, its quicker method. For the other surrogates, both sides train
2 x 128 ReLU networks with AdamW for 400 steps of 64 labels, score the other rows with 20 dropout draws or 8 members,
and take the top 50. All get the same float32 features. Ours is timed as a campaign's second `ask` on a SQLite file,
with scaling the rows and storing the batch. Imports and loading the pool are timed on neither side.
"""

import argparse
import logging
import statistics
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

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
from acquire.encoders.embedding_cache import Cache
from acquire.encoders.pretrained import pretrained

LABELS, BATCH, WIDTH, STEPS, MINIBATCH, DRAWS, MEMBERS, RATE = 500, 50, 128, 400, 64, 20, 8, 0.2
NETWORK = {"width": WIDTH, "depth": 2, "activation": "relu", "steps": STEPS, "minibatch": MINIBATCH, "spread": "top"}
SAME_AS_BAAL = {"dropout": NETWORK | {"rate": RATE, "draws": DRAWS}, "ensemble": NETWORK | {"members": MEMBERS}}
SURROGATES = ["auto", *SAME_AS_BAAL]
POOLS = ["letter", "MNIST", "CLINC150"]
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def pool_of(name: str, data: Path) -> tuple[np.ndarray, np.ndarray]:
    if name == "letter":
        rows = pd.read_csv(data / "letter.csv")[:16_000]
        x, y = rows.drop(columns="letter").to_numpy(), rows["letter"]
    elif name == "MNIST":
        arrays = np.load(data / "mnist.npz")
        x, y = arrays["x_train"][:20_000].reshape(20_000, -1), arrays["y_train"][:20_000]
    else:
        rows = pd.read_csv(data / "clinc150.csv.gz").query("split == 'train' and intent != 'oos'")
        embed = pretrained("text", TEXT_MODEL, torch.device("cpu"))
        x, y = (
            Cache.of_user().embedded("Embedding", repr([TEXT_MODEL]), list(rows["text"]), embed, 1024),
            rows["intent"],
        )
    order = np.random.default_rng(0).permutation(len(x))
    return ((x - x.mean(0)) / x.std())[order].astype(np.float32), pd.factorize(np.asarray(y)[order])[0]


def our_round(x: np.ndarray, y: np.ndarray, surrogate: str, settings: dict) -> float:
    partly = {"x": x, "y": np.where(np.arange(len(y)) < LABELS - BATCH, y, np.nan)}
    with tempfile.TemporaryDirectory() as folder:
        campaign = acquire.label(
            partly,
            task="classify",
            strategy="bald",
            surrogate=surrogate,
            set=settings,
            audit=0,
            device="cpu",
            db=f"{folder}/a.db",
        )
        campaign.tell({row.id: y[int(row.id)] for row in campaign.ask(BATCH)})
        started = time.process_time()
        batch = campaign.ask(BATCH)
        seconds = time.process_time() - started
    assert len(batch) == BATCH and "score" in batch[0].reason
    return seconds


def baal_round(features: np.ndarray, labels: np.ndarray, surrogate: str) -> float:
    x, y = torch.from_numpy(features), torch.from_numpy(labels)
    labelled, unlabelled = TensorDataset(x[:LABELS], y[:LABELS]), TensorDataset(x[LABELS:], y[LABELS:])
    epochs = STEPS // -(-LABELS // MINIBATCH)

    started = time.process_time()
    layers = []
    for inputs in (x.shape[1], WIDTH):
        layers += [nn.Linear(inputs, WIDTH), nn.ReLU(), *([Dropout(RATE)] if surrogate == "dropout" else [])]
    network = nn.Sequential(*layers, nn.Linear(WIDTH, int(y[:LABELS].max()) + 1))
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
    batch = BALD()(wrapper.predict_on_dataset(unlabelled, DRAWS, verbose=False))[:BATCH]
    seconds = time.process_time() - started
    assert len(batch) == BATCH
    return seconds


def floor(x: np.ndarray, y: np.ndarray, surrogate: str) -> float:
    """At the rate of a large square product. Dropout's first layer is scored once for all draws."""
    square, first, rest = torch.ones(1024, 1024), x.shape[1] * WIDTH, WIDTH * (WIDTH + y[:LABELS].max() + 1)
    started = time.process_time()
    for _ in range(4):
        square @ square
    rate = 8 * 1024**3 / (time.process_time() - started)
    members, draws = (1, DRAWS) if surrogate == "dropout" else (MEMBERS, 1)
    return (
        2 * members * (STEPS * MINIBATCH * (2 * first + 3 * rest) + (len(x) - LABELS) * (first + draws * rest)) / rate
    )


def compared(pool: tuple[np.ndarray, np.ndarray], surrogate: str, repeats: int) -> str:
    """A row's cells. Taking turns shares any drift in the machine's speed."""
    peer = "dropout" if surrogate == "auto" else surrogate
    plays = [partial(baal_round, *pool, peer), partial(our_round, *pool, surrogate, {})]
    if surrogate != "auto":
        plays += [partial(our_round, *pool, surrogate, SAME_AS_BAAL[surrogate]), partial(floor, *pool, surrogate)]
    turns = [[play() for play in plays] for _ in range(repeats)]
    baal, default, *matched = map(statistics.median, zip(*turns, strict=True))
    if not matched:
        return f"{baal:.2f} s | {default:.2f} s | {baal / default:.1f} | | {baal / default:.1f}"
    ours, least = matched
    return f"{baal:.2f} s | {ours:.2f} s | {baal / ours:.1f} | {ours / least:.1f} | {baal / default:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pools", nargs="+", choices=POOLS, default=POOLS)
    parser.add_argument("--surrogates", nargs="+", choices=SURROGATES, default=SURROGATES)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", module="baal")
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    logging.getLogger("acquire").setLevel(logging.ERROR)

    print(
        "| pool | surrogate | baal | acquire | times as fast | times the floor | with our defaults |\n"
        + "| --- " * 7
        + "|"
    )
    for name in options.pools:
        pool = pool_of(name, options.data)
        our_round(*pool, "dropout", {"steps": 5, "draws": 2})
        for surrogate in options.surrogates:
            print(f"| {name} | `{surrogate}` | {compared(pool, surrogate, options.repeats)} |", flush=True)


if __name__ == "__main__":
    main()
