"""What the tuning benchmarks minimise: BoTorch's test functions, generated mixed spaces, and measured tables."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from botorch import test_functions as functions
from botorch.utils.multi_objective.box_decompositions.dominated import DominatedPartitioning


@dataclass(frozen=True)
class Problem:
    """`truth` gives the noiseless results at a point. `best` is their minimum, or the largest hypervolume."""

    parameters: dict
    truth: Callable[[dict], list[float]]
    best: float
    trials: int
    noise: float = 0.0
    reference: list[float] | None = None
    batch: int = 1
    rows: pd.DataFrame | None = None

    @property
    def objectives(self) -> list[str]:
        return ["first", "second"] if self.reference else ["first"]

    def measure(self, point: dict, random: np.random.Generator) -> list[float]:
        return [value + self.noise * random.normal() for value in self.truth(point)]

    def regret(self, tried: list[dict], recommended: dict) -> float:
        """Under noise, a tuner is judged by the point that it recommends."""
        values = torch.tensor([self.truth(point) for point in ([recommended] if self.noise else tried)], dtype=float)
        if not self.reference:
            return values.min().item() - self.best
        return (
            self.best
            - DominatedPartitioning(-torch.tensor(self.reference).double(), -values).compute_hypervolume().item()
        )


def box(function, trials: int, *, shifted: bool = False, noise: float = 0.0) -> Problem:
    """`shifted` moves the box, so that the optimum lies 15% to 30% of each side from one of its ends."""
    low, high = function.bounds.numpy()
    if shifted:
        random = np.random.default_rng(function.dim)
        place = 0.5 + random.choice([-1, 1], function.dim) * random.uniform(0.2, 0.35, function.dim)
        start = function.optimizers[0].numpy() - place * (high - low)
        low, high = start, start + (high - low)
    parameters = {f"x{i}": {"type": "float", "low": float(low[i]), "high": float(high[i])} for i in range(function.dim)}

    def truth(point: dict) -> list[float]:
        # evaluate_true would refuse points of a shifted box.
        x = torch.tensor([[point[name] for name in parameters]], dtype=torch.float64)
        return function._evaluate_true(x).flatten().tolist()

    if hasattr(function, "ref_point"):
        return Problem(parameters, truth, function.max_hv, trials, reference=function.ref_point.tolist())
    return Problem(parameters, truth, function.optimal_value, trials, noise)


def training_like() -> Problem:
    """A made-up validation loss, whose best learning rate depends on the optimiser and the batch size."""
    parameters = {
        "lr": {"type": "float", "low": 1e-6, "high": 1.0, "log": True},
        "dropout": {"type": "float", "low": 0.0, "high": 0.8},
        "layers": {"type": "int", "low": 1, "high": 8},
        "batch": {"type": "int", "low": 8, "high": 512, "log": True},
        "optimiser": {"type": "choice", "values": ["sgd", "adam", "rmsprop"]},
        "activation": {"type": "choice", "values": ["tanh", "relu", "gelu", "sigmoid"]},
    }

    def truth(p: dict) -> list[float]:
        peak, floor = {"sgd": (-1.2, 0.02), "adam": (-3.6, 0.0), "rmsprop": (-4.2, 0.04)}[p["optimiser"]]
        size = math.log2(p["batch"] / 32)
        miss = math.log10(p["lr"]) - peak - 0.15 * size
        depth = (p["layers"] - 6) / 4
        loss = 0.15 * miss**2 + 0.5 * max(miss, 0) ** 3 + 0.01 * size**2 + 0.1 * depth**2
        loss += (p["dropout"] - 0.15 - 0.1 * depth) ** 2
        loss += {"tanh": 0.08, "relu": 0.02, "gelu": 0.0, "sigmoid": 0.05 * p["layers"]}[p["activation"]]
        return [2 * math.tanh((loss + floor) / 2)]

    return Problem(parameters, truth, 0.0, 50)


def mixed_branin() -> Problem:
    """Branin, stretched and raised by two choices, with a whole number that has to match one of them."""
    branin = box(functions.Branin(), 0)
    parameters = branin.parameters | {
        "count": {"type": "int", "low": 0, "high": 10},
        "shape": {"type": "choice", "values": ["a", "b", "c"]},
        "level": {"type": "choice", "values": ["p", "q", "r", "s"]},
    }

    def truth(p: dict) -> list[float]:
        stretch, count, lift = {"a": (2.0, 2, 3.0), "b": (1.0, 8, 0.0), "c": (0.5, 5, 6.0)}[p["shape"]]
        level = {"p": 10.0, "q": 4.0, "r": 0.0, "s": 20.0}[p["level"]]
        return [stretch * (branin.truth(p)[0] - branin.best) + 0.5 * (p["count"] - count) ** 2 + lift + level]

    return Problem(parameters, truth, 0.0, 50)


def table(path: Path, target: str, sign: int, trials: int, *, batch: int = 1, unused: tuple = ()) -> Problem:
    """Replicates are averaged. `rows` has the conditions, and `sign` times the target as `first`."""
    frame = pd.read_csv(path).drop(columns=list(unused))
    names = [name for name in frame if name != target]
    rows = frame.groupby(names, sort=False)[target].mean().mul(sign).rename("first").reset_index()
    results = {tuple(row[:-1]): row[-1] for row in rows.itertuples(index=False)}
    parameters = {
        name: {"type": "choice", "values": sorted(set(rows[name].tolist())), "ordered": rows[name].dtype.kind in "if"}
        for name in names
    }

    def truth(point: dict) -> list[float]:
        return [results[tuple(point[name] for name in names)]]

    return Problem(parameters, truth, rows["first"].min(), trials, batch=batch, rows=rows)


def groups(data: Path) -> dict[str, dict[str, Problem]]:
    """acquire's defaults were chosen on every group but `unseen`."""
    return {
        "standard": {
            "Branin": box(functions.Branin(), 30),
            "Hartmann-6": box(functions.Hartmann(6), 60),
            "Rosenbrock-4": box(functions.Rosenbrock(4), 50),
            "Levy-10": box(functions.Levy(10), 60),
            "Levy-10, shifted": box(functions.Levy(10), 60, shifted=True),
        },
        "development": {
            "Ackley-5, shifted": box(functions.Ackley(5), 50, shifted=True),
            "Michalewicz-5": box(functions.Michalewicz(5), 50),
            "Styblinski-Tang-4": box(functions.StyblinskiTang(4), 50),
            "Six-hump camel, shifted": box(functions.SixHumpCamel(), 30, shifted=True),
            "Shekel, shifted": box(functions.Shekel(), 50, shifted=True),
            "Hartmann-3": box(functions.Hartmann(3), 30),
        },
        "unseen": {
            "Beale": box(functions.Beale(), 30),
            "Bukin": box(functions.Bukin(), 30),
            "Drop-wave, shifted": box(functions.DropWave(), 30, shifted=True),
            "Eggholder": box(functions.EggHolder(), 40),
            "Holder table": box(functions.HolderTable(), 40),
            "Three-hump camel, shifted": box(functions.ThreeHumpCamel(), 30, shifted=True),
            "Dixon-Price-5, shifted": box(functions.DixonPrice(5), 50, shifted=True),
            "Griewank-6, shifted": box(functions.Griewank(6), 50, shifted=True),
            "Powell-8, shifted": box(functions.Powell(8), 60, shifted=True),
            "Rastrigin-4, shifted": box(functions.Rastrigin(4), 50, shifted=True),
        },
        "noisy": {
            "Branin, noise 2": box(functions.Branin(), 40, noise=2.0),
            "Hartmann-6, noise 0.1": box(functions.Hartmann(6), 60, noise=0.1),
        },
        "mixed": {"training-like": training_like(), "mixed Branin": mixed_branin()},
        "two objectives": {"Branin-Currin": box(functions.BraninCurrin(), 40), "ZDT1-4": box(functions.ZDT1(4), 40)},
        "tables": {
            "LDA grid": table(data / "lda_grid.csv", "perplexity", 1, 20, unused=("seconds",)),
            "crossed barrel": table(data / "crossed_barrel.csv", "toughness", -1, 50),
            "perovskite": table(data / "perovskite.csv", "Instability index", 1, 20),
        },
        "reaction": {"direct arylation": table(data / "direct_arylation.csv", "yield", -1, 50, batch=5)},
    }
