"""Grades sets of tags, in plain Python."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from acquire.data.cells.tag_sets import tags_in
from acquire.evaluation.confidence_bounds import share_at_least, share_at_most

# Few rows can hide that a row's tags go wrong together, so the worst case counts as this many rows of evidence.
_ROWS_OF_CAUTION = 5


def tag_counts(predicted: Sequence[str], truth: Sequence[str]) -> dict[str, tuple[int, int, int]]:
    """For each tag, the rows in which it is found rightly, missed, and added wrongly."""
    found, missed, added = Counter[str](), Counter[str](), Counter[str]()
    for guess, answer in _sets(predicted, truth):
        found.update(guess & answer)
        missed.update(answer - guess)
        added.update(guess - answer)
    return {tag: (found[tag], missed[tag], added[tag]) for tag in sorted(found + missed + added)}


def tag_metrics(predicted: Sequence[str], truth: Sequence[str]) -> dict[str, float]:
    """Return the micro F1, the mean F1 of the tags that either side names, and the share of rows that are all right."""
    counts = tag_counts(predicted, truth).values()
    return {
        "f1": _f1(*map(sum, zip(*counts, strict=True))) if counts else 0.0,
        "macro_f1": fmean(_f1(*count) for count in counts) if counts else 0.0,
        "exact_match": fmean(guess == answer for guess, answer in _sets(predicted, truth)),
    }


def effective_trials(predicted: Sequence[str], truth: Sequence[str]) -> float:
    """Return how many independent trials would tell as much about F1 as these rows do (Korn and Graubard 1998).

    A trial is a tag that either side names, and it succeeds if both do. The trials of one row are not independent.
    """
    rows = [(len(guess & answer), len(guess | answer)) for guess, answer in _sets(predicted, truth) if guess | answer]
    if not (trials := sum(size for _, size in rows)):
        return 0.0
    share, worst = sum(hits for hits, _ in rows) / trials, sum(size**2 for _, size in rows) / trials
    if share in (0, 1):
        return trials / worst
    seen = sum((hits - share * size) ** 2 for hits, size in rows) / (trials * share * (1 - share))
    return trials * (len(rows) + _ROWS_OF_CAUTION) / (len(rows) * max(seen, 1) + _ROWS_OF_CAUTION * worst)


def f1_bounds(f1: float, trials: float, risk: float) -> tuple[float, float]:
    """Bound micro F1 approximately, through the share of trials that succeed, which is F1 / (2 - F1)."""
    count = math.floor(trials)
    hits = f1 / (2 - f1) * count
    low, high = share_at_least(math.floor(hits), count, risk), share_at_most(math.ceil(hits), count, risk)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def _f1(found: int, missed: int, added: int) -> float:
    return 2 * found / (2 * found + missed + added)


def _sets(predicted: Sequence[str], truth: Sequence[str]) -> list[tuple[set[str], set[str]]]:
    return [(set(tags_in(guess)), set(tags_in(answer))) for guess, answer in zip(predicted, truth, strict=True)]
