"""What class names and suggestions are worth, and what useless ones cost: prior_knowledge.py DATA [CASE...].

The pool is 5,000 CLINC150 texts, and 2,000 others are the test rows. `--set banking` takes the 633 texts of NLU++ that
have one tag or none, and tests on a random 200 of them. Every setting but the batch is the default.
"""

import argparse
import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pools

import acquire

CASES = ("names", "none", "meaningless-names", "random-suggestions")
LABELS, BATCH = (0, 100, 200, 400), 50


def clinc(data: Path, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    pool, test = (
        pools.clinc(data, split).sample(count, random_state=0).reset_index(drop=True)[["text", "intent"]]
        for split, count in (("train", 5000), ("test", 2000))
    )
    return pool, test


def banking(data: Path, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = pd.read_csv(data / "tags" / "nlupp_banking.csv.gz").rename(columns={"tags": "intent"})
    rows = rows[~rows["intent"].str.contains("|", regex=False)].sample(frac=1, random_state=seed)
    return rows[200:].reset_index(drop=True), rows[:200].reset_index(drop=True)


SETS = {"clinc": clinc, "banking": banking}


def accuracies(case: str, pool: pd.DataFrame, test: pd.DataFrame, seed: int) -> dict[int, float]:
    """The test accuracy by the number of labels."""
    random, names, knowledge = np.random.default_rng(seed), sorted({*pool["intent"], *test["intent"]}), {}
    if case in ("meaningless-names", "random-suggestions"):
        # Suggestions would otherwise bring the real names with them, and those would hide what they cost.
        codes = {name: f"c{number}" for number, name in enumerate(random.permutation(names), 1)}
        pool, test = (rows.assign(intent=rows["intent"].map(codes)) for rows in (pool, test))
        names = list(codes.values())
    if case == "random-suggestions":
        pool, knowledge = pool.assign(guess=random.choice(names, len(pool))), {"suggestions": "guess"}
    elif case != "none":
        knowledge = {"classes": names}
    campaign = acquire.label(
        pool, "intent", text="text", test=test, simulate=True, batch=BATCH, budget=LABELS[-1], seed=seed,
        db=":memory:", **knowledge,
    )  # fmt: skip
    found = {0: float(np.mean(campaign.model().predict(test) == test["intent"]))} if knowledge else {}
    campaign.run()
    for played in campaign.history()["rounds"]:
        found[played["done"]] = played["metrics"]["accuracy"]
    return {labels: round(100 * found[labels], 1) for labels in LABELS if labels in found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--set", choices=SETS, default="clinc")
    arguments = parser.parse_args()
    logging.getLogger("acquire").setLevel(logging.ERROR)
    load = SETS[arguments.set]
    for case in arguments.cases:
        runs = pd.DataFrame([accuracies(case, *load(arguments.data, seed), seed) for seed in arguments.seeds])
        summary = {"mean": runs.mean().round(1).to_dict(), "standard error": runs.sem().round(1).to_dict()}
        print(json.dumps({"case": case, **summary, "runs": runs.to_dict("records")}), flush=True)


if __name__ == "__main__":
    main()
