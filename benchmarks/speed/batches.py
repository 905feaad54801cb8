"""CPU seconds and peak memory to select 100 of 20,000 rows of 384 features, beside scikit-activeml, without the fits.

Each side runs in a process of its own, with 200 labels of 10 classes. BatchBALD gets the default surrogate's
20 draws, and 8 members with `ensemble` and on the peer's side.
"""

import argparse
import logging
import multiprocessing
import resource
import time
import warnings
from functools import partial
from unittest import mock

import numpy as np

ROWS, FEATURES, CLASSES, LABELS, BATCH = 20_000, 384, 10, 200, 100
STARTING = 10  # Seconds for the peer's imports and fits.


def pool() -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    y = random.integers(CLASSES, size=ROWS)
    x = (
        random.standard_normal((ROWS, FEATURES), np.float32)
        + 0.15 * random.standard_normal((CLASSES, FEATURES), np.float32)[y]
    )
    return x, np.where(np.arange(ROWS) < LABELS, y, np.nan)


def ours(surrogate: str, strategy: str) -> float:
    import acquire

    logging.getLogger("acquire").setLevel(logging.ERROR)
    campaign = acquire.label(
        dict(zip("xy", pool(), strict=True)),
        surrogate=surrogate,
        strategy=strategy,
        audit=0,
        device="cpu",
        db=":memory:",
    )
    with mock.patch("time.perf_counter", time.process_time):  # So that the round stores CPU seconds.
        assert len(campaign.ask(BATCH)) == BATCH
    return campaign.history()["rounds"][0]["seconds"]["select"]


def theirs(strategy: str) -> float:
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import Badge, BatchBALD, MaxHerding
    from sklearn.linear_model import LogisticRegression

    x, y = pool()
    samples = np.random.default_rng(0).integers(LABELS, size=(8, LABELS))
    models = [SklearnClassifier(LogisticRegression(), classes=range(CLASSES)).fit(x[some], y[some]) for some in samples]
    chooser, given = {
        "batchbald": (BatchBALD(n_MC_samples=1000, random_state=0), {"ensemble": models, "fit_ensemble": False}),
        "badge": (Badge(random_state=0), {"clf": models[0], "fit_clf": False}),
        "coverage": (MaxHerding(random_state=0), {}),
    }[strategy]
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        assert len(chooser.query(x, y, batch_size=BATCH, **given)) == BATCH
    return time.process_time() - started


def measured(side, strategy: str) -> tuple[float, float]:
    return side(strategy), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def cell(side, strategy: str, patience: float | None = None) -> str:
    with multiprocessing.get_context("spawn").Pool(1) as process:
        try:
            seconds, memory = process.apply_async(measured, (side, strategy)).get(patience and patience + STARTING)
        except multiprocessing.TimeoutError:
            return f"over {patience:g} s"
    return f"{seconds:.2f} s, {memory:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patience", type=float, default=60, help="seconds after which the peer is stopped")
    sides = {"auto": partial(ours, "auto"), "ensemble": partial(ours, "ensemble"), "scikit-activeml": theirs}
    parser.add_argument("--sides", nargs="+", choices=sides, default=list(sides))
    options = parser.parse_args()
    print("| strategy |", " | ".join(options.sides), "|\n" + "| --- " * (len(options.sides) + 1) + "|")
    for strategy in ("coverage", "batchbald", "badge"):
        cells = (cell(sides[n], strategy, options.patience if sides[n] is theirs else None) for n in options.sides)
        print(f"| `{strategy}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
