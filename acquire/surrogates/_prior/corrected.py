"""A prior mean, corrected by a GP that regresses what the answers leave unexplained.

The one-hot answers are `weight * prior mean + GP`. The weight is fitted, so a useless prior leaves a plain GP.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from acquire.encoders.features import evenly_spaced
from acquire.surrogates._prior.means import Centres, Imitation, PriorMean
from acquire.surrogates.base import Draws, Posterior
from acquire.surrogates.gp._kernels import Hyperparameters, fit_hyperparameters, leave_one_out
from acquire.surrogates.gp._posterior import GPPosterior
from acquire.surrogates.gp.gp import GP, Targets, best_sharpness
from acquire.surrogates.likelihoods import Categorical, Likelihood

_LABELS_TO_TUNE = 10
_MOST_LEFT_OUT = 2000
_SPREAD_OF_WEIGHT = 0.5
# Until it can be fitted, the sharpness gives a class that the prior is sure of about these odds.
_UNTESTED_ODDS = 9.0
# A centre may have taken a whole cluster of another class, which no left-out label shows until one lies there. So the
# odds stay below these, which also keeps a strategy asking about such clusters.
_HIGHEST_ODDS = 60.0


@dataclass(frozen=True)
class CorrectedPosterior:
    """The logits are `gain * mean(x)` plus those of `residual`.

    `reliance`, from 0 to 1, is how far it rests on centres that names or suggestions have placed.
    """

    mean: PriorMean
    gain: float
    residual: GPPosterior
    left_out: Tensor | None = None
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)
    reliance: float = 0.0

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self.residual.moments(x)
        return mean + self.gain * _centred(self.mean(x)), variance

    def draw(self, n: int, seed: int) -> Draws:
        draws = self.residual.draw(n, seed)
        return lambda x: draws(x) + self.gain * _centred(self.mean(x))

    def tensors(self) -> dict[str, Tensor]:
        prior = {f"prior/{key}": value for key, value in self.mean.tensors().items()}
        return self.residual.tensors() | prior | {"prior gain": torch.tensor(self.gain, dtype=torch.float64)}


class Corrected(GP):
    """A GP around the prior mean of kind `prior`. It can be fitted to no labels at all."""

    prior: type[Centres] | type[Imitation]

    def fit(  # type: ignore[override]
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> CorrectedPosterior:
        assert isinstance(likelihood, Categorical)
        with torch.no_grad():
            mean, at_labels = self.prior.fit(self.layout, x, y, likelihood)
        targets = Targets.of(x, y, likelihood, seed)
        rows, prior = targets.x, _centred(at_labels.to(targets.x.device)[targets.order].double())
        answers = _centred(one_hot(targets.y, likelihood.classes).to(rows))

        weight, sharpness = 1.0, math.log(_UNTESTED_ODDS * (likelihood.classes - 1))
        kernel, scale = self._kernel(rows, answers - prior, targets.least_noise)
        if len(rows) >= _LABELS_TO_TUNE:
            some = slice(self.tune_on)
            weight = _weight_of(prior[some] / scale, answers[some] / scale, kernel.noisy_cholesky(rows[some]))
            if weight < 0.5:  # The kernel was tuned to undo the prior.
                kernel, scale = self._kernel(rows, answers - weight * prior, targets.least_noise)
        reliance = weight * mean.knowledge_trust if isinstance(mean, Centres) else 0.0
        residuals, left_out = (answers - weight * prior) / scale, None
        if len(rows) >= _LABELS_TO_TUNE:
            some = slice(_MOST_LEFT_OUT)
            corrections, variance = leave_one_out(kernel, rows[some], residuals[some])
            values, variance = weight * prior[some] + scale * corrections, scale**2 * variance
            sharpness = best_sharpness(values, variance, targets.y[some], likelihood)
            sharpness *= min(math.log(_HIGHEST_ODDS * (likelihood.classes - 1)) / sharpness, 1.0) ** reliance
            left_out = torch.full_like(answers, torch.nan)
            left_out[targets.order[some]] = likelihood.marginalise(sharpness * values, sharpness**2 * variance)

        conditioned = self._conditioned(kernel, rows, residuals)
        offset, gain = rows.new_zeros(likelihood.classes), rows.new_tensor(sharpness * scale)
        residual = GPPosterior(kernel, conditioned, offset, gain, likelihood)
        return CorrectedPosterior(
            mean, sharpness * weight, residual, left_out, {"weight of the prior": weight}, reliance
        )

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> CorrectedPosterior:  # type: ignore[override]
        residual = super().restore(tensors, likelihood)
        assert isinstance(residual, GPPosterior) and isinstance(likelihood, Categorical)
        own = {key.removeprefix("prior/"): value for key, value in tensors.items() if key.startswith("prior/")}
        return CorrectedPosterior(self.prior.restore(own, likelihood), tensors["prior gain"].item(), residual)

    def _kernel(self, x: Tensor, residuals: Tensor, least_noise: float) -> tuple[Hyperparameters, float]:
        """Choose the kernel for `residuals`, `[labels, classes]`, and the scale by which they are to be divided."""
        if len(x) >= _LABELS_TO_TUNE:
            scale, some = residuals.square().mean().sqrt().clamp(min=1e-3).item(), slice(self.tune_on)
            values, embeddings = residuals[some] / scale, self.layout.embeddings
            return fit_hyperparameters(self.kernel, x[some], values, least_noise, embeddings), scale
        assert self.layout.pool is not None
        distances = torch.pdist(torch.from_numpy(evenly_spaced(self.layout.pool, 256)))
        length = distances[distances > 0].median().nan_to_num(1.0).item() / 2
        kernel = Hyperparameters(self.kernel, x.new_tensor([length]), x.new_tensor(1.0), x.new_tensor(0.1))
        return kernel, 0.5 / math.sqrt(residuals.shape[1])


def _centred(probabilities: Tensor) -> Tensor:
    return probabilities - probabilities.mean(-1, keepdim=True)


def _weight_of(prior: Tensor, answers: Tensor, factor: Tensor) -> float:
    """Regress `answers` on `prior`, both `[labels, classes]`, by generalised least squares, shrunk towards 1.

    `factor`, `[labels, labels]`, is the Cholesky factor of the residuals' covariance.
    """
    solved, precision = torch.cholesky_solve(prior, factor), _SPREAD_OF_WEIGHT**-2
    return (((solved * answers).sum() + precision) / ((solved * prior).sum() + precision)).clamp(0, 1).item()
