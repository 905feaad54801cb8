"""The reviews that screening is measured on, and the figures of an order. Needs only NumPy and pandas."""

from pathlib import Path

import numpy as np
import pandas as pd

REVIEWS = ("adhd", "kitchenham", "nsaids", "triptans")
GENERATED = "generated"


def load(folder, name):
    """Return the papers' `title` and `abstract`, whether each is relevant, and the size of a batch."""
    if name == GENERATED:
        return *generated(), 100
    papers = pd.read_csv(Path(folder) / "screening" / f"{name}.csv.gz").fillna("")
    return papers[["title", "abstract"]], (papers["included"] == "yes").to_numpy(), 10


def generated(rows=20_000, prevalence=0.02, words=8000, topics=60):
    """Made-up papers, each a mixture of common words and two topics' words.

    A relevant paper has one of three particular topics, to a degree that varies, so that some are hard to find. One
    irrelevant paper in twenty touches on those topics too.
    """
    random = np.random.default_rng(0)
    vocabulary = np.array(["".join(letters) for letters in random.choice(list("abdegiklmnoprstu"), (words, 6))])
    common = 1 / np.arange(1, words + 1)
    is_relevant = random.random(rows) < prevalence
    touches = ~is_relevant & (random.random(rows) < 0.05)
    second = np.where(
        is_relevant | touches, random.choice(3, rows, p=[0.6, 0.3, 0.1]), random.integers(3, topics, rows)
    )
    degree = np.where(touches, random.beta(1, 15, rows), random.beta(3, 12, rows))
    own, chance = random.integers(0, words, (topics, 80)), random.random((rows, 70))
    first, within = random.integers(3, topics, rows), random.integers(0, 80, chance.shape)
    numbers = np.where(
        chance > 0.75, own[first[:, None], within], random.choice(words, chance.shape, p=common / common.sum())
    )
    texts = vocabulary[np.where(chance < degree[:, None], own[second[:, None], within], numbers)]
    papers = {"title": [" ".join(text[:10]) for text in texts], "abstract": [" ".join(text[10:]) for text in texts]}
    return pd.DataFrame(papers), is_relevant


def start(is_relevant, seed):
    """One relevant and one irrelevant paper, known beforehand."""
    random = np.random.default_rng(seed)
    return [int(random.choice(np.flatnonzero(is_relevant == value))) for value in (True, False)]


def finds_in(order, is_relevant):
    """How many papers had been read at each find, the two known ones included."""
    return (np.flatnonzero(is_relevant[order]) + 1).tolist()


def loss(finds, rows):
    """ASReview's loss: 0 for the best order, and 1 for the worst."""
    count = len(finds)
    return (sum(finds) - count * (count + 1) / 2) / (count * (rows - count))
