"""The standard error of a mean over rows that depend on each other within a seed."""

import numpy as np
import pandas as pd


def error_by_seed(values: pd.Series, seeds: pd.Series) -> float:
    return np.sqrt((values - values.mean()).groupby(seeds).sum().var() * seeds.nunique()) / len(values)
