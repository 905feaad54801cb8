"""F1 of tagging at 100 and 200 labels, and what rare tags get, beside a logistic regression for each tag."""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pools import TEXT_MODEL, clinc
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import acquire

BATCH, STEPS = 20, (100, 200)
WAYS = {"default": {}, "rarity=0": {"set": {"rarity": 0}}, "random": {"strategy": "random"}}


def joined(names: list[str], has: np.ndarray) -> list[str]:
    return ["|".join(np.array(names)[row]) or "none" for row in has]


def table(rows: int = 3000, tags: int = 12) -> pd.DataFrame:
    """Each tag follows three of ten columns and the product of two, with noise. From 40% to 1% of rows have it."""
    random = np.random.default_rng(0)
    x, has = random.normal(size=(rows, 10)), []
    for share in np.geomspace(0.4, 0.01, tags):
        own = x[:, random.permutation(10)[:3]]
        score = own @ random.normal(size=3) + own[:, 0] * own[:, 1] / 2 + random.normal(size=rows) / 4
        has.append(score > np.quantile(score, 1 - share))
    return pd.DataFrame(x).add_prefix("x").assign(tags=joined([f"t{n}" for n in range(tags)], np.array(has).T))


def requests(data: Path, rows: int = 2000, tags: int = 30) -> pd.DataFrame:
    """One to three of CLINC150's requests in a row, tagged with their intents, of which some are far commoner."""
    random, texts = np.random.default_rng(0), clinc(data, "train").groupby("intent")["text"].agg(list)
    names, shares = random.permutation(texts.index)[:tags], np.geomspace(1, 0.02, tags)
    sets = [random.choice(names, random.integers(1, 4), replace=False, p=shares / shares.sum()) for _ in range(rows)]
    return pd.DataFrame(
        {"text": ". ".join(random.choice(texts[n]) for n in own), "tags": "|".join(own)} for own in sets
    )


def ours(pool: pd.DataFrame, test: pd.DataFrame, seed: int, options: dict) -> Iterator[tuple[list[int], list[str]]]:
    """Yield the rows that were labelled and the predictions for the test rows, at each step."""
    options = options | {"task": "tags", "simulate": True, "audit": 0, "batch": BATCH, "seed": seed, "db": ":memory:"}
    campaign = acquire.label(pool, "tags", budget=STEPS[-1], **options)
    picked: list[int] = []
    while batch := campaign.ask():
        picked += [int(proposal.id) for proposal in batch]
        campaign.tell({proposal.id: pool["tags"].iloc[int(proposal.id)] for proposal in batch})
        if len(picked) in STEPS:
            yield picked, ["|".join(tags) for tags in campaign.model().predict(test)]


def peer(x: np.ndarray, test: np.ndarray, has: pd.DataFrame) -> Iterator[tuple[list[int], list[str]]]:
    """Ask for the rows whose least sure tag is least sure."""
    picked, both = list(range(BATCH)), np.vstack([x, test])
    while len(picked) <= STEPS[-1]:
        scores = np.full((len(both), has.shape[1]), -9.0)
        for tag, y in enumerate(has.to_numpy()[picked].T):
            if 0 < y.sum() < len(y):
                fitted = LogisticRegression(C=30, class_weight="balanced", max_iter=500).fit(x[picked], y)
                scores[:, tag] = fitted.decision_function(both)
        if len(picked) in STEPS:
            yield picked, joined(list(has.columns), scores[len(x) :] > 0)
        sureness = np.abs(scores[: len(x)]).min(1)
        sureness[picked] = np.inf
        picked = picked + np.argsort(sureness)[:BATCH].tolist()


def features(rows: pd.DataFrame) -> np.ndarray:
    if "text" not in rows:
        return rows.drop(columns="tags").to_numpy()
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(TEXT_MODEL).encode(list(rows["text"]), normalize_embeddings=True)


def measure(rows: pd.DataFrame, way: str, seeds: range) -> pd.DataFrame:
    """A random quarter of the rows is the test set. The rare tags are the rarest quarter."""
    has = rows["tags"].str.get_dummies("|").drop(columns="none", errors="ignore")
    rare, found = has.sum().nsmallest(has.shape[1] // 4).index, []
    x = features(rows) if way == "peer" else None
    for seed in seeds:
        test, pool = np.split(np.random.default_rng(seed).permutation(len(rows)), [len(rows) // 4])
        steps = (
            ours(rows.iloc[pool].reset_index(drop=True), rows.iloc[test], seed, WAYS[way])
            if x is None
            else peer(x[pool], x[test], has.iloc[pool])
        )
        for picked, predicted in steps:
            guess = pd.Series(predicted).str.get_dummies("|").reindex(columns=has.columns, fill_value=0)
            truth, labelled = has.iloc[test], has.iloc[pool[picked]].sum()
            found.append(
                {
                    "labels": len(picked),
                    "micro": f1_score(truth, guess, average="micro"),
                    "macro": f1_score(truth, guess, average="macro", zero_division=0),
                    "rare": f1_score(truth[rare], guess[rare], average="macro", zero_division=0),
                    "labels of a rare tag": labelled[rare].mean(),
                    "unseen tags": (labelled == 0).sum(),
                }
            )
    steps = pd.DataFrame(found).groupby("labels")
    return steps.mean().assign(error=steps["micro"].sem())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder with tags/nlupp_banking.csv.gz and clinc150.csv.gz.")
    parser.add_argument("--sets", default="NLU++,requests,table")
    parser.add_argument("--ways", default=",".join([*WAYS, "peer"]))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    logging.getLogger("acquire").setLevel(logging.ERROR)
    sets = {
        "NLU++": lambda: pd.read_csv(given.data / "tags/nlupp_banking.csv.gz"),
        "requests": lambda: requests(given.data),
        "table": table,
    }
    for name in given.sets.split(","):
        for way in given.ways.split(","):
            found = measure(sets[name](), way, range(given.first_seed, given.first_seed + given.seeds))
            print(f"{name}, {way}\n{found.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
