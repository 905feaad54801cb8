"""How often conformal sets and intervals hold the truth, and how often --max-error is broken, over many campaigns."""

import argparse
import logging

import numpy as np
import pandas as pd
import torch

import acquire

COVERAGE, MAX_ERROR = 0.9, 0.2


def rows(task: str, count: int, random: np.random.Generator) -> pd.DataFrame:
    frame = pd.DataFrame(random.normal(size=(count, 3)), columns=list("abc"))
    signal = frame["a"] + np.sin(2 * frame["b"]) + 0.4 * random.standard_t(5, count)
    return frame.assign(label=signal if task == "regress" else np.digitize(signal, [-0.7, 0.7]).astype(str))


def trial(task: str, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    campaign = acquire.label(
        rows(task, 2000, random),
        simulate=True,
        surrogate="gp",
        audit=0.75,
        batch=200,
        budget=400,
        seed=seed,
        db=":memory:",
    )
    campaign.run()
    fresh = rows(task, 5000, random)
    promises = {"coverage": COVERAGE} | ({"max_error": MAX_ERROR} if task == "classify" else {})
    decided, truth = campaign.model().decide(fresh, **promises), fresh["label"]
    if task == "regress":
        return {"covered": truth.between(decided["lower"], decided["upper"]).mean()}
    covered = np.mean([label in found.split("|") for label, found in zip(truth, decided["set"], strict=True)])
    errors = (decided["prediction"] != truth)[decided["accepted"]]
    return {"covered": covered, "accepted": decided["accepted"].mean(), "broken": errors.mean() > MAX_ERROR}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=100)
    count = parser.parse_args().campaigns
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    for task in ("regress", "classify"):
        found = pd.DataFrame(trial(task, seed) for seed in range(count))
        print(f"{task}: coverage {found['covered'].mean():.1%} ± {found['covered'].sem():.1%}, for {COVERAGE:.0%}")
    print(f"--max-error {MAX_ERROR} was broken in {found['broken'].sum()} of {count}")
    print(f"{found['accepted'].mean():.0%} of the rows were accepted")


if __name__ == "__main__":
    main()
