"""Combines a model's prediction for a row with the row's own suggestion, by learning where suggestions go wrong.

It is a multinomial logistic regression on the answered rows. A class's logit is the model's log probability, plus a
term for the pair of that class and the suggested one, plus a bonus if it is the suggested one. The bonus depends on
the suggestion's confidence, and smoothly on the row. Being conditional on all that rows are chosen by, the fit is not
biased by the choice of hard rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from acquire.strategies.selection.kernel_coverage import kernel_width

_MOST_LABELS, _MOST_LANDMARKS = 2000, 64
_ITERATIONS = 60
_LEAST_LOG = -20.0
# Before any answer, suggestions are trusted as if this many answers had borne them out.
_ANSWERS_OF_TRUST = 3


@dataclass(frozen=True)
class Suggested:
    """For each of some rows: the suggested class's number or -1, and how confident the machine was, from -1 to 1."""

    classes: Tensor
    confidence: Tensor

    @classmethod
    def of(cls, classes: NDArray[np.int64], confidence: NDArray[np.float64]) -> Self:
        """Only the order of the confidences counts, so they may be on any scale. NaN is taken as middling."""
        ranks = (pd.Series(confidence).rank().to_numpy() - 0.5) / max(np.isfinite(confidence).sum(), 1)
        return cls(torch.from_numpy(classes), torch.from_numpy(np.nan_to_num(2 * ranks - 1)).float())

    def at(self, rows: NDArray[np.int64] | Tensor) -> Self:
        places = torch.as_tensor(rows)
        return type(self)(self.classes[places], self.confidence[places])


@dataclass(frozen=True)
class SuggestionModel:
    """Its tensors are on the CPU. The smooth part of the bonus is a sum of RBF kernels at the `landmarks`.

    Those are `[m, features]`, in units of `width`. `whitening`, `[m, m]`, gives that sum a GP's prior.
    """

    landmarks: Tensor
    width: float
    whitening: Tensor
    parameters: dict[str, Tensor]

    @classmethod
    def fit(cls, logs: Tensor, x: Tensor, suggested: Suggested, y: Tensor) -> "SuggestionModel":
        """Fit to the answers `y`, `[labels]`, of the rows `x`, `[labels, features]`.

        `logs`, `[labels, classes]`, are the model's log probabilities without each label, or NaN where it has none.
        """
        usable = ((suggested.classes >= 0) & logs.isfinite().all(1)).nonzero()[:, 0]
        usable = usable[torch.randperm(len(usable), generator=torch.Generator().manual_seed(0))][:_MOST_LABELS]
        logs, x, suggested, y = logs[usable], x[usable], suggested.at(usable), y[usable]
        width = kernel_width(x[:256]) / 2
        landmarks, classes = x[:_MOST_LANDMARKS] / width, logs.shape[1]
        covariance = _rbf(landmarks, landmarks).double() + 1e-2 * torch.eye(len(landmarks))
        whitening = torch.linalg.inv(torch.linalg.cholesky(covariance)).T.float()
        shapes = {"local": (len(landmarks),), "pairs": (classes, classes)}
        # The search is in units of the prior's deviations, where it is well conditioned.
        priors = _priors(skill := _skill(suggested.classes, y, classes), classes)
        steps = {name: torch.zeros(shapes.get(name, ()), requires_grad=True) for name in priors}

        def model() -> "SuggestionModel":
            parameters = {name: mean + deviation * steps[name] for name, (mean, deviation) in priors.items()}
            return cls(landmarks, width, whitening, parameters)

        basis = model()._basis(x)
        optimiser = torch.optim.LBFGS(
            list(steps.values()), max_iter=_ITERATIONS, history_size=8, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimiser.zero_grad()
            total = cross_entropy(model()._logits(logs, basis, suggested), y, reduction="sum")
            total = total + sum(step.square().sum() for step in steps.values()) / 2
            total.backward()
            return total

        if len(y):
            optimiser.step(loss)
        with torch.no_grad():
            fitted = model()
        # Hard rows flatten the power whatever the suggestions say, and useless ones must leave the model as it is.
        power = 1 + skill * (fitted.parameters["power"] - 1)
        # Nor can hard rows tell that the model should be surer of the easy ones.
        parameters = fitted.parameters | {"power": power}
        return replace(fitted, parameters={name: value / power.clamp(min=1) for name, value in parameters.items()})

    def __call__(self, logs: Tensor, x: Tensor, suggested: Suggested) -> Tensor:
        """Update log probabilities, `[rows, classes]`, by the suggestions for the rows `x`, `[rows, features]`."""
        updated = self._logits(logs, self._basis(x), suggested).log_softmax(1)
        return updated.where(suggested.classes[:, None] >= 0, logs)

    def _basis(self, x: Tensor) -> Tensor:
        return _rbf(x / self.width, self.landmarks) @ self.whitening

    def _logits(self, logs: Tensor, basis: Tensor, suggested: Suggested) -> Tensor:
        values, classes = self.parameters, suggested.classes.clamp(min=0)
        bonus = values["bonus"] + values["slope"] * suggested.confidence + basis @ values["local"]
        own = bonus[:, None] * one_hot(classes, logs.shape[1])
        return values["power"] * logs.clamp(min=_LEAST_LOG) + values["pairs"][classes] + own


def _skill(suggested: Tensor, y: Tensor, classes: int) -> float:
    """How often the suggestions are right, on a scale from 0 for chance to 1 for always."""
    beyond_chance = ((suggested == y).sum().item() - len(y) / classes) / (1 - 1 / classes)
    return (max(beyond_chance, 0.0) + _ANSWERS_OF_TRUST) / (len(y) + _ANSWERS_OF_TRUST)


def _priors(skill: float, classes: int) -> dict[str, tuple[float, float]]:
    """The mean and the deviation of each parameter's normal prior."""
    # With many classes, few rows tell of each pair, and most pairs are never confused.
    pairs = 0.5 * min(1.0, 10 / classes) ** 0.5
    spread = (1 + skill) / 2
    return {
        "power": (1.0, 0.25),
        "bonus": (skill, 2 * spread),
        "slope": (skill / 2, spread),
        "local": (0.0, spread),
        "pairs": (0.0, pairs),
    }


def _rbf(a: Tensor, b: Tensor) -> Tensor:
    return (-torch.cdist(a, b).square() / 2).clamp(min=-40).exp()
