"""The pools that the labelling benchmarks replay, each with its test rows and its protocol."""

from dataclasses import dataclass
from pathlib import Path

import letter
import numpy as np
import pandas as pd

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Task:
    pool: object
    test: object
    target: str
    batch: int
    labels: int
    seeds: int = 5


def mnist(data: Path, rows: int = 20_000) -> tuple[dict, dict]:
    arrays = np.load(data / "mnist.npz")
    return {"x": arrays["x_train"][:rows], "y": arrays["y_train"][:rows]}, {
        "x": arrays["x_test"],
        "y": arrays["y_test"],
    }


def flat(rows: dict) -> dict:
    return rows | {"x": rows["x"].reshape(len(rows["x"]), -1)}


def clinc(data: Path, split: str) -> pd.DataFrame:
    """In scope only."""
    rows = pd.read_csv(data / "clinc150.csv.gz")
    return rows[(rows["split"] == split) & (rows["intent"] != "oos")].drop(columns="split").reset_index(drop=True)


def task(name: str, data: Path) -> Task:
    if name == "letter":
        return Task(*letter.pool_and_test(data), letter.TARGET, letter.BATCH, 500)
    if name == "CLINC150":
        return Task(clinc(data, "train"), clinc(data, "test"), "intent", 50, 500)
    if name == "MNIST columns":
        return Task(*map(flat, mnist(data)), "y", 25, 250)
    return Task(*mnist(data), "y", 25, 250, seeds=3)
