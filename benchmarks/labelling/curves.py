"""Learning curves of simulated campaigns."""

import pandas as pd

import acquire


def learning_curves(pool, test, target: str, metric: str, seeds: int, **options) -> pd.DataFrame:
    """The test metric, with a row for each seed and a column for each number of labels."""
    curves = []
    for seed in range(seeds):
        campaign = acquire.label(pool, target, simulate=True, test=test, seed=seed, db=":memory:", **options)
        campaign.run()
        curves.append({round["done"]: round["metrics"].get(metric) for round in campaign.history()["rounds"]})
    return pd.DataFrame(curves)
