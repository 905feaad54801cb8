"""Generated problems with a lab's rules. Each seed makes another instance, and a result has noise of about 1 in 100."""

import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

INGREDIENTS = list("abcdefgh")
MOST = 3
STEP = 0.05
PLATE = {
    "catalyst": [f"cat{number}" for number in range(6)],
    "solvent": ["THF", "MeCN", "toluene", "DMF"],
    "T": [40, 55, 70, 85, 100, 115],
    "concentration": [0.1, 0.2, 0.3, 0.4, 0.5],
    "equivalents": [1.0, 1.5, 2.0, 2.5],
}
LOW_BOILING, BOILS = ["THF", "MeCN"], 80


@dataclass(frozen=True)
class Problem:
    """`true` gives a point's result without noise, of which `best` is the highest that the rules allow."""

    true: Callable[[Mapping], float]
    best: float
    batch: int
    batches: int


def mixtures(parts: int) -> np.ndarray:
    """List the mixtures of at most three ingredients, in steps of one in `parts`: `[mixtures, ingredients]`."""
    shares = np.array([(i, j, parts - i - j) for i in range(parts + 1) for j in range(parts + 1 - i)]) / parts
    triples = itertools.combinations(range(len(INGREDIENTS)), MOST)
    return np.unique(np.concatenate([shares @ np.eye(len(INGREDIENTS))[list(triple)] for triple in triples]), axis=0)


def formulation(seed: int, *, in_steps: bool) -> Problem:
    """A Scheffé mixture model, in which pairs and triples help or hurt. The allowed mixtures score from 0 to 100."""
    random, size = np.random.default_rng([seed, 1]), len(INGREDIENTS)
    alone, pairs = random.normal(size=size), np.triu(random.normal(1, 3, size=(size, size)), 1)
    triples = {triple: random.normal(2, 6) for triple in itertools.combinations(range(size), 3)}

    def score(x: np.ndarray) -> np.ndarray:
        cubic = sum(weight * x[:, i] * x[:, j] * x[:, k] for (i, j, k), weight in triples.items())
        return x @ alone + ((x @ pairs) * x).sum(1) + cubic

    every = score(mixtures(round(1 / STEP) if in_steps else 100))

    def true(point: Mapping) -> float:
        return float(100 * (score(np.array([[point[name] for name in INGREDIENTS]]))[0] - every.min()) / np.ptp(every))

    return Problem(true, 100.0, batch=5, batches=8)


def plate(seed: int) -> Problem:
    """A yield that depends on how well catalyst and solvent suit each other, and on each catalyst's temperature."""
    random = np.random.default_rng([seed, 2])
    peak = dict(zip(PLATE["catalyst"], random.uniform(50, 100, 6), strict=True))
    warmth = dict(zip(PLATE["catalyst"], random.uniform(55, 105) + random.normal(0, 12, 6), strict=True))
    solvent = dict(zip(PLATE["solvent"], random.uniform(0.6, 1, 4), strict=True))
    suits = {pair: random.uniform(0.85, 1) for pair in itertools.product(peak, solvent)}
    concentration, equivalents = random.uniform(0.1, 0.5), random.uniform(1, 2.5)

    def true(p: Mapping) -> float:
        offsets = (p["T"] - warmth[p["catalyst"]]) / 40, (p["concentration"] - concentration) / 0.4
        shape = np.exp(-np.square([*offsets, (p["equivalents"] - equivalents) / 2]).sum())
        return float(peak[p["catalyst"]] * solvent[p["solvent"]] * suits[p["catalyst"], p["solvent"]] * shape)

    points = (dict(zip(PLATE, values, strict=True)) for values in itertools.product(*PLATE.values()))
    return Problem(true, max(true(point) for point in points if not boils(point)), batch=8, batches=5)


def boils(point: Mapping) -> bool:
    return point["solvent"] in LOW_BOILING and point["T"] > BOILS


def broken(name: str, batch: list[Mapping]) -> int:
    """Count the trials of a batch that break a rule. An amount under a millionth is taken for none."""
    if name == "plate":
        return sum(boils(point) or point["T"] != batch[0]["T"] for point in batch)
    amounts = np.array([[point[ingredient] for ingredient in INGREDIENTS] for point in batch])
    return int(np.sum(((amounts > 1e-6).sum(1) > MOST) | (np.abs(amounts.sum(1) - 1) > 1e-6) | (amounts < 0).any(1)))


PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "formulation": lambda seed: formulation(seed, in_steps=False),
    "formulation in steps": lambda seed: formulation(seed, in_steps=True),
    "plate": plate,
}


def play(name: str, seed: int, ask: Callable[[int], list[Mapping]], tell: Callable[[list[float]], None]) -> dict:
    """Run one campaign. Regret is that of the best allowed trial, and a batch is timed once a model chooses it."""
    problem, random = PROBLEMS[name](seed), np.random.default_rng(seed)
    best, faults, seconds = -np.inf, 0, []
    for _ in range(problem.batches):
        started = time.process_time()
        batch = ask(problem.batch)
        seconds.append(time.process_time() - started)
        assert len(batch) == problem.batch
        values = [problem.true(point) for point in batch]
        tell([value + random.normal() for value in values])
        faults += broken(name, batch)
        best = max([best, *(value for value, point in zip(values, batch, strict=True) if not broken(name, [point]))])
    return {
        "regret": round(max(problem.best - best, 0), 3),
        "broken": faults,
        "proposals": problem.batch * problem.batches,
        "seconds": round(float(np.median(seconds[2:])), 3),
    }
