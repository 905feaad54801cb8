"""The letter data, split by its convention: the first 16,000 rows are the pool, the rest the test."""

from pathlib import Path

import pandas as pd

TARGET = "letter"
BATCH = 50


def pool_and_test(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = pd.read_csv(folder / "letter.csv")
    return rows[:16_000], rows[16_000:]
