"""Any BoTorch model as a surrogate for tuning."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models.model import Model
from botorch.sampling.pathwise import get_matheron_path_model
from botorch.utils.sampling import manual_seed
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.models import ExactGP
from torch import Tensor

from acquire.errors import InputError
from acquire.surrogates.base import Draws, Posterior
from acquire.surrogates.likelihoods import Likelihood


@dataclass(frozen=True)
class BoTorchSurrogate:
    """`factory` makes a model from `train_X`, float64 `[points, features]` in the unit cube, and `train_Y`."""

    kinds: ClassVar[tuple[str, ...]] = ("tuning",)
    draws: ClassVar[int] = 64

    factory: Callable[[Tensor, Tensor], Any]

    def settings(self) -> dict[str, Any]:
        return {}

    def with_settings(self, values: Mapping[str, Any]) -> Self:
        return self

    @torch.enable_grad()
    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> "BoTorchPosterior":
        train_x = _in_unit_cube(x)
        with manual_seed(seed):
            model = self.factory(train_x, y.to(train_x)[:, None])
            if not isinstance(model, Model):
                raise InputError(f"The surrogate gave a {type(model).__name__}. It must return a BoTorch model.")
            if model.training and isinstance(model, ExactGP):
                fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            elif model.training and any(weight.requires_grad for weight in model.parameters()):
                raise InputError(
                    f"{type(model).__name__} is no exact GP, so acquire cannot fit it. "
                    "Pass a function that fits the model, and returns it after calling its eval()."
                )
        return BoTorchPosterior(model.eval(), train_x)


@dataclass(frozen=True)
class BoTorchPosterior:
    model: Any
    train_x: Tensor
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)

    def draw(self, n: int, seed: int) -> Draws:
        """Sample paths. Where BoTorch has none for the model, each draw is one quantile of every point's marginal."""
        with torch.no_grad():
            noisy, exact = (self.model.posterior(self.train_x[:, None], observation_noise=b) for b in (True, False))
            noise = (noisy.variance - exact.variance).mean().clamp(min=1e-6)
        with manual_seed(seed):
            try:
                means = self._paths(n)
            except (NotImplementedError, AttributeError, RuntimeError):  # It covers only some kernels and models.
                means = self._quantiles(n)

        def draws(x: Tensor) -> Tensor:
            found = means(_in_unit_cube(x))
            return torch.stack([found, noise.expand_as(found)], -1).to(x.dtype).to(x.device)

        return draws

    def tensors(self) -> dict[str, Tensor]:
        return {name: tensor.detach().cpu() for name, tensor in self.model.state_dict().items()}

    def _paths(self, n: int) -> Callable[[Tensor], Tensor]:
        with torch.no_grad():
            paths = get_matheron_path_model(self.model, torch.Size([n]))
            paths(self.train_x).view(n, len(self.train_x))  # Fail now, while `draw` can still fall back.
        return lambda x: paths(x).view(n, len(x))

    def _quantiles(self, n: int) -> Callable[[Tensor], Tensor]:
        deviations = torch.special.ndtri((torch.arange(n) + torch.rand(n).clamp(0.01, 0.99)) / n).to(self.train_x)

        def quantiles(x: Tensor) -> Tensor:
            marginals = self.model.posterior(x[:, None])
            # A fully Bayesian model has a marginal for each sample of its hyperparameters.
            means, variances = marginals.mean.view(len(x), -1), marginals.variance.view(len(x), -1)
            variance = variances.mean(1) + means.var(1, correction=0)
            found: Tensor = means.mean(1) + deviations[:, None] * variance.clamp(min=1e-12).sqrt()
            return found

        return quantiles


def _in_unit_cube(x: Tensor) -> Tensor:
    """In tuning, surrogates get features from -1.5 to 1.5. Apple's GPUs have no float64."""
    return (x.to("cpu" if x.device.type == "mps" else x.device).double() + 1.5) / 3
