"""BADGE (Ash et al. 2020): k-means++ seeding on each row's last-layer gradient, under its predicted class.

That gradient is the outer product of the error, `[classes]`, and the features. Its distances follow from the two
factors, so it is never formed.
"""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import one_hot

from acquire.errors import InputError
from acquire.settings import Settings
from acquire.strategies.base import Batch, Request, RowNumbers
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.chunks import learned, of_rows
from acquire.surrogates import Categorical

MOST_ROWS = 50_000


class Gradients:
    """Last-layer gradients, as their factors: `errors`, `[rows, classes]`, and `features`, `[rows, learned]`."""

    def __init__(self, errors: Tensor, features: Tensor) -> None:
        self.errors, self.features = errors, features
        self.squares: Tensor = (errors.norm(dim=1) * features.norm(dim=1)).square()

    def square_distances(self, other: "Gradients", row: int) -> Tensor:
        products = (self.errors @ other.errors[row]) * (self.features @ other.features[row])
        return (self.squares + other.squares[row] - 2 * products).clamp(min=0)


class Badge(Settings):
    """Rows whose gradients are large and unlike each other (Ash et al. 2020). Classification only."""

    sample: int = Field(MOST_ROWS, ge=1)
    """In a larger pool, a random sample of this many rows is compared."""

    def check(self, task: str, draws: int) -> None:
        if task != "classify":
            raise InputError("badge needs classes, and this is a regression. Use --strategy lcmd.")

    def select(self, request: Request) -> Batch:
        rows = request.open_rows[batch_rules.distinct_sample(request, self.sample)]
        gradients, random = _gradients(request, rows), np.random.default_rng(request.seed)
        nearest = torch.full_like(gradients.squares, torch.inf)
        if len(request.pending_rows):
            pending = _gradients(request, request.pending_rows)
            for row in range(len(request.pending_rows)):
                nearest = nearest.minimum(gradients.square_distances(pending, row))
        picked: list[int] = []
        while len(picked) < request.size:
            if picked or len(request.pending_rows):
                chances = nearest.cpu().double().numpy() + 1e-30
                chances[picked] = 0
                picked.append(int(random.choice(len(rows), p=chances / chances.sum())))
            else:
                picked.append(int(gradients.squares.argmax()))
            nearest = nearest.minimum(gradients.square_distances(gradients, picked[-1]))
        return Batch(rows[picked].tolist(), gradients.squares[picked].sqrt().tolist())


def _gradients(request: Request, rows: RowNumbers) -> Gradients:
    draws, likelihood = request.model
    assert isinstance(likelihood, Categorical)
    outputs = request.predictive or draws
    probabilities = of_rows(request, lambda x: likelihood.probabilities(outputs(x)), rows).to(request.device)
    return Gradients(probabilities - one_hot(probabilities.argmax(1), likelihood.classes), learned(request, rows))
