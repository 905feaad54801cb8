"""EPIG (Bickford Smith et al. 2023): the mutual information between a row's answer and a target row's."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from acquire.strategies.base import Request, require_draws
from acquire.strategies.information import entropy
from acquire.strategies.selection.scored import Scored
from acquire.surrogates import Categorical, Likelihood

# The cost grows with the square of the classes, so a row's unlikely ones count as one.
_MOST_CLASSES = 10
_CELLS_AT_ONCE = 2**19


class Epig(Scored):
    """Rows that tell most about the predictions for target rows (Bickford Smith et al. 2023)."""

    targets: int = Field(200, ge=1, le=100_000)
    """Target rows to average over: a sample of --targets, or else of the pool."""

    needs_draws: ClassVar[bool] = True

    def check(self, task: str, draws: int) -> None:
        require_draws("epig", draws)

    def score(self, outputs: Tensor, likelihood: Likelihood, targets: Tensor | None = None) -> Tensor:
        """Score rows against `targets`, the outputs at the target rows, or else against themselves."""
        targets = outputs if targets is None else targets
        return (_for_classes if isinstance(likelihood, Categorical) else _for_values)(outputs, targets)

    def _scorer(self, request: Request) -> Callable[[Tensor], Tensor]:
        draws, likelihood = request.model
        source = request.features if request.targets is None else request.targets
        rows = np.random.default_rng(request.seed).choice(len(source), min(self.targets, len(source)), replace=False)
        with torch.no_grad():
            score = partial(self.score, targets=draws(torch.from_numpy(source[np.sort(rows)]).to(request.device)))
        return lambda x: score(draws(x), likelihood)


def _for_classes(outputs: Tensor, targets: Tensor) -> Tensor:
    """Compute EPIG, `[points]`, from `[draws, points, classes]` and `[draws, targets, classes]`."""
    own, theirs = _main_classes(outputs), _main_classes(targets)
    across = theirs.flatten(1) / len(theirs)
    chunks = own.split(max(_CELLS_AT_ONCE // (own.shape[2] * across.shape[1]), 1) if own.is_cpu else 512, 1)
    joint = torch.cat([entropy((chunk.permute(1, 2, 0) @ across).flatten(1)) for chunk in chunks]) / theirs.shape[1]
    return (entropy(own.mean(0)) + entropy(theirs.mean(0)).mean() - joint).clamp(min=0)


def _main_classes(outputs: Tensor) -> Tensor:
    probabilities = outputs.softmax(-1).clamp(min=1e-12)  # Products of smaller ones would be denormal, and slow.
    if probabilities.shape[-1] <= _MOST_CLASSES:
        return probabilities
    likeliest = probabilities.mean(0).topk(_MOST_CLASSES - 1).indices
    main = probabilities.gather(-1, likeliest.expand(len(probabilities), -1, -1))
    return torch.cat([main, (1 - main.sum(-1, keepdim=True)).clamp(min=1e-12)], -1)


def _for_values(outputs: Tensor, targets: Tensor) -> Tensor:
    """Two Gaussian answers with correlation r share -log(1 - r^2) / 2."""

    def standardised(outputs: Tensor) -> Tensor:
        deviations = outputs[..., 0] - outputs[..., 0].mean(0)
        return deviations * (deviations.square() + outputs[..., 1]).sum(0).rsqrt()

    correlations = standardised(outputs).T @ standardised(targets)
    return -torch.log1p(-correlations.square().clamp(max=1 - 1e-6)).mean(1) / 2
