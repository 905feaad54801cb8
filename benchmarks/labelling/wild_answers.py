"""What one answer that is ten times too large costs the default model, and what guarding against it costs honest data.

python benchmarks/labelling/wild_answers.py DATA_FOLDER
"""

import logging
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import acquire
from acquire.data.cells import wild_values

ANSWERS, SEEDS, SAMPLES, FITS = 150, 5, 1000, 2
HONEST = {
    "log-normal": lambda signal, random: np.exp(signal + random.normal(0, 0.3, len(signal))),
    "Student's t noise (2)": lambda signal, random: signal + 0.3 * random.standard_t(2, len(signal)),
    "Pareto factor (1.5)": lambda signal, random: np.exp(signal / 2) * (1 + random.pareto(1.5, len(signal))),
}


def rmse(x, y, test_x, test_y, *, guarded=True):
    """The default model's, fitted on the first rows."""
    pool = x.assign(y=np.where(np.arange(len(x)) < ANSWERS, y, np.nan))
    with nullcontext() if guarded else mock.patch.object(wild_values, "wild_values", return_value=[]):
        model = acquire.label(pool, "y", task="regress", db=":memory:").model()
    return float(np.sqrt(np.mean((model.predict(test_x) - test_y) ** 2)))


def slips(path):
    table, ratios = pd.read_csv(path), []
    for seed in range(SEEDS):
        shuffled = table.sample(frac=1, random_state=seed)[:1000].reset_index(drop=True)
        x, y = shuffled.iloc[:, :-1], shuffled.iloc[:, -1].to_numpy()
        slipped, test = y[:600] * np.where(np.arange(600) == 0, 10, 1), (x[600:], y[600:])
        clean, guarded = rmse(x[:600], y[:600], *test), rmse(x[:600], slipped, *test)
        ratios.append(guarded / clean)
        print(
            f"{path.stem}, seed {seed}: {y[0]:g} told as {slipped[0]:g}: RMSE {clean:.2f} to {guarded:.2f}", flush=True
        )
    samples = (table.iloc[:, -1].sample(ANSWERS, random_state=seed).to_numpy() for seed in range(SAMPLES))
    named = np.mean([0 in wild_values.wild_values([10 * y[0], *y[1:]]) for y in samples])
    print(f"{path.stem}: RMSE {np.mean(ratios):.2f} times as large, at most {max(ratios):.2f}; {named:.0%} are named")


def honest(name, target):
    def sample(seed):
        random = np.random.default_rng(seed)
        x = pd.DataFrame(random.normal(size=(1200, 4)), columns=list("abcd"))
        return x, target((x["a"] + 0.6 * x["b"]).to_numpy(), random)

    touched = [seed for seed in range(SAMPLES) if wild_values.wild_values(sample(seed)[1][:ANSWERS])]
    ratios = []
    for x, y in map(sample, touched[:FITS]):
        rows = x[:200], y[:200], x[200:], y[200:]
        ratios.append(round(rmse(*rows) / rmse(*rows, guarded=False), 2))
    print(
        f"{name}: {len(touched) / SAMPLES:.1%} of samples are touched; their RMSE over the unguarded: {ratios}",
        flush=True,
    )


if __name__ == "__main__":
    logging.getLogger("acquire").setLevel(logging.ERROR)
    slips(Path(sys.argv[1]) / "concrete.csv")
    for name, target in HONEST.items():
        honest(name, target)
