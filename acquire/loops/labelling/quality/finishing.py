"""Finishes a data set: decides when to check the model's labels for the unanswered rows, and keeps those labels.

The model learns until a check should cost fewer answers than more learning would save. Its labels are then frozen, and
whole batches are drawn at random to bound how many are wrong. A check that goes badly is given up, and its rows join
the training rows. Each check has its own part of the risk, so the choices made here cannot spoil the promise.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from acquire.data.pools.pool import Positions
from acquire.evaluation.betting import wealth
from acquire.evaluation.forecasts import Floats, Rows
from acquire.evaluation.sampling import Design, recalibrated
from acquire.loops.core.budget import budget_left
from acquire.loops.labelling.quality.error_rates import UPPER_PART_OF_RISK
from acquire.loops.labelling.quality.score import RISK
from acquire.loops.labelling.quality.tally import DATASET, Tally
from acquire.loops.labelling.snapshot import Snapshot
from acquire.storage.records import Json

DRAWN = "drawn"
"""In a grade: by id, the prediction and confidence for rows that were drawn by weight, which their reasons hide."""

EXPECTED = "expected_errors"
"""In a grade: how many of the open rows its model should get wrong."""

_PART_OF_RISK_LEFT, _PART_IF_BUDGET_ENDS = 0.6, 0.3
_MOST_KEPT_OF_BUDGET, _MOST_PLANNED_DRAWS, _LEAST_PLANNED_DRAWS = 100, 1000, 20
_PLANS, _MOST_ERRORS_FOR_EACH_ALLOWED = 12, 2
# A check goes on unless starting again should be this much cheaper.
_PATIENCE = 1.3
_LEAST_HALF_LIFE, _HIGHEST_CHANCE = 100, 0.999


@dataclass(frozen=True)
class Labels:
    """A model's label for every row of the pool, as `numbers` into `classes`, with its `confidence`."""

    classes: list[str]
    numbers: Rows
    confidence: Floats

    @classmethod
    def of(cls, predictions: list[Json]) -> Self:
        classes, numbers = np.unique(np.array([p["prediction"] for p in predictions], object), return_inverse=True)
        return cls(classes.tolist(), numbers, np.array([p["confidence"] for p in predictions]))

    @classmethod
    def frozen_in(cls, check: Tally) -> Self:
        numbers, confidence = (np.frombuffer(check.content[key], kind) for key, kind in _STORED.items())
        return cls(check.about["classes"], numbers, confidence.astype(np.float64))

    def at(self, row: int) -> str:
        return self.classes[int(self.numbers[row])]


_STORED = {"numbers": "<i4", "confidence": "<f4"}


def chances_of_error(snapshot: Snapshot, labels: Labels, rows: Positions) -> Floats:
    """Each row's chance that its label is wrong, corrected by how the model's earlier guesses turned out."""
    drawn, target = (snapshot.record.grade or {}).get(DRAWN, {}), snapshot.settings.target
    guesses = [
        (guess["prediction"] != p.answer[target], 1 - guess["confidence"])
        for p in snapshot.proposals
        if p.answer and "confidence" in (guess := drawn.get(p.key, p.reason))
    ]
    were_wrong, earlier = zip(*guesses, strict=True) if guesses else ((), ())
    return recalibrated(1 - labels.confidence[rows], earlier, were_wrong, max(len(guesses) / 4, _LEAST_HALF_LIFE))


def new_check(snapshot: Snapshot, labels: Labels, chances: Floats, size: int, model: Json) -> Tally | None:
    """Freeze the labels for a check, if that is due. `chances` are those of the open rows."""
    allowed, is_last = _allowed(snapshot), _is_budget_ending(snapshot, size)
    # One model may happen to be too sure, so the round before must have expected nearly as few errors.
    before = (snapshot.record.grade or {}).get(EXPECTED, math.inf)
    caution = max((before - size) / chances.sum(), 1)
    cautious = (chances * caution).clip(max=_HIGHEST_CHANCE)
    is_due = len(chances) - size <= max(allowed, 0) or _is_check_cheapest(cautious, allowed, _next_risk(snapshot), size)
    if not is_due and not is_last:
        return None
    risk = _next_risk(snapshot) * (1 if is_due else _PART_IF_BUDGET_ENDS / _PART_OF_RISK_LEFT)
    about = {
        "is_open": True,
        "rows": len(snapshot.pool),
        "proposals": len(snapshot.proposals),
        "risk": risk,
        "risk_left": _risk_left(snapshot) - risk,
        "unreachable": _unreachable(snapshot),
        "classes": labels.classes,
        "model": model,
    }
    content = {key: vars(labels)[key].astype(kind).tobytes() for key, kind in _STORED.items()}
    return Tally(DATASET, len(chances), about, content=content)


def draws_left(snapshot: Snapshot, check: Tally, design: Design) -> float:
    """How many more draws this check should take to show the goal."""
    is_wrong, allowed = snapshot.evidence().is_wrong, _allowed(snapshot)
    answered = replace(check, entries=[entry for entry in check.entries if is_wrong(entry) is not None])
    found = sum(bool(is_wrong(entry)) for entry in answered.entries)
    reached = wealth(allowed + found, answered.estimates(is_wrong, if_unanswered=True))
    factor = 1 / (check.about["risk"] * UPPER_PART_OF_RISK * max(reached, 1e-100))
    return min(design.draws_to_show(allowed, factor), max(len(design.chances) - allowed, 0))


def is_worth_finishing(snapshot: Snapshot, check: Tally, design: Design, size: int) -> bool:
    """Whether going on with a check should cost less than learning more, and starting another."""
    if _is_budget_ending(snapshot, size) or len(design.chances) - size <= _allowed(snapshot):
        return True
    afresh = min(_costs(design.chances, _allowed(snapshot), _next_risk(snapshot), size))
    needed, mending_all = draws_left(snapshot, check, design), len(design.chances) - _allowed(snapshot)
    return needed <= min(_PATIENCE * afresh + size, mending_all - 1)


def bet_of(snapshot: Snapshot, check: Tally, design: Design) -> float:
    """The bet that suits the length that this check should have."""
    left = budget_left(snapshot.record.budget, snapshot.proposals)
    more = min(draws_left(snapshot, check, design), _MOST_PLANNED_DRAWS, math.inf if left is None else left)
    return design.bet_for(max(len(check.entries) + more, _LEAST_PLANNED_DRAWS), check.about["risk"])


def _is_check_cheapest(chances: Floats, allowed: float, risk: float, size: int) -> bool:
    """Whether to check at once. Far from the goal, a check only mends labels, while learning improves the model too."""
    if chances.sum() > _MOST_ERRORS_FOR_EACH_ALLOWED * allowed:
        return False
    costs = _costs(chances, allowed, risk, size)
    return costs[0] <= min(costs) + size / 2


def _costs(chances: Floats, allowed: float, risk: float, size: int) -> list[float]:
    """The answers that it should take to finish, with a check at once, or after more and more learning.

    Learning is taken to mend the least sure rows, and no others.
    """
    surest_last, factor = -np.sort(-chances), 1 / (risk * UPPER_PART_OF_RISK)
    costs = []
    for learned in [0, *np.geomspace(size, max(len(chances) - allowed, size), _PLANS)]:
        rest = surest_last[math.ceil(learned) :]
        draws = Design.weighted(rest).draws_to_show(allowed, factor) if len(rest) else 0
        costs.append(learned + draws)
    return [*costs, max(len(chances) - allowed, 0)]


def _allowed(snapshot: Snapshot) -> float:
    """How many of the open rows may be wrong. Rows that will get no answer count as wrong."""
    skipped = sum(proposal.state == "skipped" for proposal in snapshot.proposals)
    return (snapshot.settings.until or 0) * len(snapshot.pool) - skipped - _unreachable(snapshot)


def _unreachable(snapshot: Snapshot) -> int:
    """The rows of a simulation that have no answer to reveal."""
    if not snapshot.settings.simulate:
        return 0
    return len(set(np.flatnonzero(~snapshot.pool.is_labelled).tolist()) - {p.position for p in snapshot.proposals})


def _is_budget_ending(snapshot: Snapshot, size: int) -> bool:
    """The end of a budget goes to a check, so that the error is known even if the goal is out of reach."""
    budget = snapshot.record.budget
    left = budget_left(budget, snapshot.proposals)
    return left is not None and budget is not None and left < size + min(budget // 10, _MOST_KEPT_OF_BUDGET)


def _risk_left(snapshot: Snapshot) -> float:
    return float(snapshot.last_check.about["risk_left"]) if snapshot.last_check else RISK


def _next_risk(snapshot: Snapshot) -> float:
    return _risk_left(snapshot) * _PART_OF_RISK_LEFT
