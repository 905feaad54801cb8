"""Gaussian process: exact for few labels, sparse for many.

Classes are regressed as one-hot targets under one kernel, so one Cholesky factor serves them all.
A gain, chosen by leave-one-out likelihood, turns the regressed values into logits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import one_hot

from acquire.surrogates.base import DEFAULT_DRAWS, Posterior, TakesLayout
from acquire.surrogates.gp._kernels import Hyperparameters, Kernel, KernelName, fit_hyperparameters, leave_one_out
from acquire.surrogates.gp._pca import Projected, principal_axes
from acquire.surrogates.gp._posterior import Conditioned, GPPosterior, condition_exactly, condition_sparsely
from acquire.surrogates.likelihoods import Categorical, Likelihood

_LEAST_NOISE_OF_VALUES = 1e-4
_LEAST_NOISE_OF_CLASSES = 1e-2
_LABELS_FOR_SHARPNESS = 2000


@dataclass(frozen=True)
class Targets:
    """Labels as a GP regresses them: `values`, `[n, latents]`, are `(answer - centre) / scale`.

    The rows are in float64 and in random order, so that any leading ones are a fair sample. `order` has their
    places among the labels.
    """

    x: Tensor
    y: Tensor
    values: Tensor
    centre: Tensor
    scale: Tensor
    likelihood: Likelihood
    order: Tensor

    @classmethod
    def of(cls, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int) -> Self:
        device = "cpu" if x.device.type == "mps" else x.device  # Apple's GPUs have no float64.
        order = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))
        x, y = x.to(device)[order].double(), y.to(device)[order]
        values = (one_hot(y, likelihood.classes) if isinstance(likelihood, Categorical) else y[:, None]).to(x)
        # Chosen rows say little about how common a class is, so far from them all classes are equal.
        centre = values.mean().expand(values.shape[1]).clone()
        scale = (values - centre).square().mean().sqrt().clamp(min=1e-6)
        return cls(x, y, (values - centre) / scale, centre, scale, likelihood, order)

    @property
    def least_noise(self) -> float:
        return _LEAST_NOISE_OF_CLASSES if isinstance(self.likelihood, Categorical) else _LEAST_NOISE_OF_VALUES

    def posterior(self, kernel: Kernel, conditioned: Conditioned) -> GPPosterior:
        sharpness, left_out, some = 1.0, None, slice(_LABELS_FOR_SHARPNESS)
        if isinstance(self.likelihood, Categorical):
            mean, variance = leave_one_out(kernel, self.x[some], self.values[some])
            mean, variance = self.centre + self.scale * mean, self.scale**2 * variance
            sharpness = best_sharpness(mean, variance, self.y[some], self.likelihood)
            left_out = torch.full_like(self.values, torch.nan)
            left_out[self.order[some]] = self.likelihood.marginalise(sharpness * mean, sharpness**2 * variance)
        offset, gain = sharpness * self.centre, sharpness * self.scale
        return GPPosterior(kernel, conditioned, offset, gain, self.likelihood, left_out)


class GP(TakesLayout):
    """A Gaussian process: strong with few labels, on smooth targets and on embeddings."""

    kinds: ClassVar[tuple[str, ...]] = ("labelling", "bandit")

    kernel: KernelName = "matern"
    """matern (5/2) or rbf."""
    exact_up_to: int = Field(2000, ge=1, le=20_000)
    """With more labels than this, the GP is sparse."""
    inducing: int = Field(2000, ge=1, le=20_000)
    """Inducing points of the sparse GP."""
    tune_on: int = Field(500, ge=2, le=20_000)
    """The most labels that the search for hyperparameters uses."""
    components: int | None = Field(None, ge=1, le=4096)
    """Use only this many of the pool's principal components. Unset: every feature."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to draw from the posterior, for scoring."""

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> GPPosterior | Projected:
        if self.components is None or self.components >= x.shape[1]:
            return self._fit(x, y, likelihood, seed, self.layout.embeddings)
        axes = principal_axes(self.layout.pool, x, self.components)
        return Projected(self._fit(x @ axes, y, likelihood, seed, ()), axes)

    def _fit(self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, embeddings: Sequence[int]) -> GPPosterior:
        targets = Targets.of(x, y, likelihood, seed)
        x, values = targets.x, targets.values
        tuned_on = x[: self.tune_on], values[: self.tune_on]
        hyper = fit_hyperparameters(self.kernel, *tuned_on, targets.least_noise, embeddings)
        return targets.posterior(hyper, self._conditioned(hyper, x, values))

    def _conditioned(self, kernel: Kernel, x: Tensor, values: Tensor) -> Conditioned:
        """Condition exactly, or with many labels through the leading rows as inducing points."""
        if len(x) <= self.exact_up_to:
            return condition_exactly(kernel, x, values)
        return condition_sparsely(kernel, x, values, x[: self.inducing])

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> GPPosterior | Projected:
        hyper = Hyperparameters(self.kernel, tensors["lengths"], tensors["signal"], tensors["noise"])
        conditioned = Conditioned.from_tensors(tensors)
        posterior = GPPosterior(hyper, conditioned, tensors["offset"], tensors["gain"], likelihood)
        return Projected(posterior, tensors["axes"]) if "axes" in tensors else posterior


def best_sharpness(mean: Tensor, variance: Tensor, y: Tensor, likelihood: Categorical) -> float:
    """Choose the factor from one-hot predictions, `[n, classes]` with variance `[n, 1]`, to logits for `y`, `[n]`."""

    def loss(factor: float) -> float:
        return likelihood.loss(likelihood.marginalise(factor * mean, factor**2 * variance)[None], y[None]).item()

    # From 4 to 32. Rows chosen for being hard understate the model, so flatter logits are not offered.
    return min((2 ** (power / 4) for power in range(8, 21)), key=loss)
