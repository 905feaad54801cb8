"""How often the audit's 95% interval holds the accuracy on new groups, with and without --group."""

import argparse
import logging

import numpy as np
import pandas as pd

import acquire


def customers(count: int, each: int, random: np.random.Generator) -> pd.DataFrame:
    """A customer's rows lie close together, and share a label that the features explain only in part."""
    centres = random.normal(size=(count, 4))
    labels = np.where(centres[:, 0] + random.normal(size=count) > 0, "a", "b")
    x = centres.repeat(each, 0) + 0.05 * random.normal(size=(count * each, 4))
    names = [f"c{row // each}" for row in range(len(x))]
    return pd.DataFrame(x, columns=list("tuvw")).assign(customer=names, label=labels.repeat(each))


def is_covered(seed: int, keyword: str) -> bool:
    random = np.random.default_rng(seed)
    pool, new = customers(100, 10, random), customers(2000, 1, random)
    options = {"surrogate": "trees", "strategy": "margin", "audit": 0.3, "batch": 100, "budget": 200}
    campaign = acquire.label(pool, "label", simulate=True, seed=seed, db=":memory:", **options, **{keyword: "customer"})
    low, high = campaign.run()["quality"]["interval"]
    return low <= np.mean(campaign.model().predict(new) == new["label"]) <= high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=100)
    count = parser.parse_args().campaigns
    logging.getLogger("acquire").setLevel(logging.ERROR)
    for keyword, campaigns in (("group", count), ("ignore", count // 5)):
        held = sum(is_covered(seed, keyword) for seed in range(campaigns))
        print(f"--{keyword} customer: the interval held {held} times in {campaigns}", flush=True)


if __name__ == "__main__":
    main()
