"""How often the promise of `--until error`, and the interval for the suggestions' accuracy, fail at any look.

Each campaign has a pool of its own: three classes in the plane, with some labels that no model can get right. Its
surrogate is a fixed rule, which is quick and far too sure of itself. `status` is read after every batch.
"""

import argparse
import logging
import time

import numpy as np
import pandas as pd
import torch

import acquire

ROWS, GOAL = 600, 0.1


class FixedRule:
    """A surrogate, and its own posterior. It learns nothing, and knows nothing of the noise."""

    def __init__(self) -> None:
        self.diagnostics = {}

    def fit(self, x, y, likelihood, seed):
        return self

    def draw(self, count, seed):
        return lambda x: (-8 * (x[:, :1] - torch.tensor([-1.0, 0.0, 1.0])).square()).expand(count, -1, -1)

    def tensors(self):
        return {}


def pool(seed: int) -> pd.DataFrame:
    """From 3% to 16% of the labels are noise, so that the goal is often just met or just missed."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(ROWS, 2))
    labels, machine = (np.digitize(x[:, 0] + slope * x[:, 1], [-0.5, 0.5]) for slope in (0.05, -0.4))
    labels = np.where(random.random(ROWS) < random.uniform(0.03, 0.16), (labels + 1) % 3, labels)
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "machine": machine.astype(str), "label": labels.astype(str)})


def looks(rows: pd.DataFrame, seed: int, **options):
    """Yield the campaign and its status after each batch."""
    options |= {"surrogate": FixedRule(), "batch": 60, "seed": seed, "db": ":memory:"}
    campaign = acquire.label(rows.assign(label=None), "label", **options)
    while batch := campaign.ask():
        campaign.tell({proposal.id: rows["label"][int(proposal.id)] for proposal in batch})
        yield campaign, campaign.status()


def holds(figure: dict, truth: float) -> bool:
    return figure["interval"][0] - 1e-9 <= truth <= figure["interval"][1] + 1e-9


def finishing(seed: int) -> dict[str, float]:
    rows, missed = pool(seed), False
    for campaign, status in looks(rows, seed, until=f"error={GOAL}", ignore="machine"):
        if status["dataset_error"]:
            error = (campaign.export(all=True)["label"] != rows["label"]).mean()
            missed |= not holds(status["dataset_error"], error)
    found = {"stopped too early": error > GOAL, "error's interval missed": missed}
    return found | {"error at the stop": error, "answers to the stop": status["done"]}


def grading(seed: int) -> dict[str, float]:
    """Rows are drawn in each of the three ways in turn: evenly, by weight, and while finishing."""
    rows, way = pool(seed), [{"audit": 0.5}, {"audit": 1}, {"audit": 0.25, "until": f"error={GOAL}"}][seed % 3]
    accuracy, seen = (
        (rows["machine"] == rows["label"]).mean(),
        looks(rows, seed, suggestions="machine", budget=240, **way),
    )
    return {"accuracy's interval missed": not all(holds(status["suggestions"], accuracy) for _, status in seen)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=200)
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    started = time.process_time()
    runs = pd.DataFrame([finishing(seed) | grading(seed) for seed in range(parser.parse_args().campaigns)])
    print(
        f"Means of {len(runs)} campaigns ({time.process_time() - started:.0f} s):\n{runs.mean().round(4).to_string()}"
    )


if __name__ == "__main__":
    main()
