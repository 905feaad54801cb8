"""The measured tables that the lab benchmarks search. Only pandas is imported, as BayBE's environment reads this."""

from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

BATCH = 5


@dataclass(frozen=True)
class Screen:
    """`rows` are the conditions and `gains`, `[rows]`, their results, higher being better.

    A search ends after `budget` experiments, or once a result passes `enough`. `smiles` maps a column's names.
    """

    rows: pd.DataFrame
    gains: np.ndarray
    budget: int
    enough: float = np.inf
    smiles: dict[str, dict[str, str]] = field(default_factory=dict)

    def is_over(self, tried: list[int]) -> bool:
        return len(tried) >= self.budget or self.is_passed(tried)

    def is_passed(self, tried: list[int]) -> bool:
        return bool((self.gains[tried] > self.enough).any())

    def share_of_top(self, tried: list[int]) -> float:
        """The share of the best twentieth of the rows that was tried."""
        top = np.argsort(-self.gains, kind="stable")[: round(len(self.gains) / 20)]
        return float(np.isin(top, tried).mean())


def averaged(path: Path, target: str, sign: int, budget: int) -> Screen:
    frame = pd.read_csv(path)
    means = frame.groupby([name for name in frame if name != target], sort=False)[target].mean().reset_index()
    return Screen(means.drop(columns=target), sign * means[target].to_numpy(), budget)


def arylation(data: Path) -> Screen:
    frame, parts = (pd.read_csv(data / f"direct_arylation{end}.csv") for end in ("", "_components"))
    smiles = {role: dict(zip(rows["name"], rows["smiles"], strict=True)) for role, rows in parts.groupby("role")}
    return Screen(frame.drop(columns="yield"), frame["yield"].to_numpy(), 50, 99, smiles)


def measured(data: Path) -> dict[str, Screen]:
    return {
        "direct arylation": arylation(data),
        "crossed barrel": averaged(data / "crossed_barrel.csv", "toughness", 1, 60),
        "perovskite": averaged(data / "perovskite.csv", "Instability index", -1, 40),
    }


def generated(data: Path, seed: int) -> Screen:
    """Make up yields for the arylation's conditions. Each reagent's effect is random, so its structure says nothing."""
    real, random = arylation(data), np.random.default_rng(seed)
    codes = [pd.factorize(real.rows[name], sort=True)[0] for name in real.rows]
    logits = sum(random.normal(0, 1.3 if code.max() > 3 else 0.6, code.max() + 1)[code] for code in codes)
    for a, b in combinations(codes, 2):
        logits = logits + random.normal(0, 0.3, (a.max() + 1, b.max() + 1))[a, b]
    yields = 100 / (1 + np.exp(2 - logits)) + random.normal(0, 1, len(logits))
    return replace(real, gains=yields, enough=np.sort(yields)[-6])


def published(path: Path) -> Screen:
    """Read a table of SMILES and yields, as GAUCHE ships them. The goal is the best two hundredth."""
    frame = pd.read_csv(path).drop(columns="rxn").fillna("")
    gains, rows = frame.pop("yield").to_numpy(), frame.loc[:, frame.nunique() > 1]
    names = {name: {text: f"{name} {n}" for n, text in enumerate(sorted(set(rows[name])))} for name in rows}
    smiles = {name: {short: text for text, short in shorts.items()} for name, shorts in names.items()}
    return Screen(rows.replace(names), gains, 50, np.quantile(gains, 0.995), smiles)
