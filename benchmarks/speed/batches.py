"""Seconds and peak memory to select 100 of 20,000 rows of 384 features, beside scikit-activeml. Fits are not timed.

Each side runs in a process of its own, with 200 labels of 10 classes. BatchBALD gets 8 members on both sides.
"""

import argparse
import logging
import multiprocessing
import resource
import time
import warnings

import numpy as np

ROWS, FEATURES, CLASSES, LABELS, BATCH = 20_000, 384, 10, 200, 100


def pool() -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    y = random.integers(CLASSES, size=ROWS)
    x = (
        random.standard_normal((ROWS, FEATURES), np.float32)
        + 0.15 * random.standard_normal((CLASSES, FEATURES), np.float32)[y]
    )
    return x, np.where(np.arange(ROWS) < LABELS, y, np.nan)


def ours(strategy: str) -> float:
    import acquire

    logging.getLogger("acquire").setLevel(logging.ERROR)
    campaign = acquire.label(
        dict(zip("xy", pool(), strict=True)),
        surrogate="ensemble",
        strategy=strategy,
        audit=0,
        device="cpu",
        db=":memory:",
    )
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
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        assert len(chooser.query(x, y, batch_size=BATCH, **given)) == BATCH
    return time.perf_counter() - started


def measured(side, strategy: str) -> tuple[float, float]:
    return side(strategy), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patience", type=float, default=60, help="seconds after which the peer is stopped")
    patience = parser.parse_args().patience
    print("| strategy | acquire | scikit-activeml | times as fast |\n" + "| --- " * 4 + "|")
    for strategy in ("batchbald", "badge", "coverage"):
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as process:
            seconds, memory = process.apply(measured, (ours, strategy))
            try:
                slower, larger = process.apply_async(measured, (theirs, strategy)).get(patience + 10)  # To start up.
                peer = f"{slower:.1f} s, {larger:.2f} GB | {slower / seconds:.0f}"
            except multiprocessing.TimeoutError:
                peer = f"over {patience:g} s | over {patience / seconds:.0f}"
        print(f"| `{strategy}` | {seconds:.2f} s, {memory:.2f} GB | {peer} |", flush=True)


if __name__ == "__main__":
    main()
