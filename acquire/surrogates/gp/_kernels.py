"""Defines the GP's kernel, and the search for its hyperparameters. All outputs share one kernel."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.distributions import Gamma
from torch.quasirandom import SobolEngine

from acquire.surrogates.gp._lbfgs import minimise

KernelName = Literal["matern", "rbf"]

# With more features, a length scale for each costs more than a few hundred labels can tell.
_MOST_SEPARATE_LENGTHS = 32
_ITERATIONS, _TOLERANCE = 40, 1e-4
_FREQUENCIES = 512
_JITTERS = {torch.float64: (1e-8, 1e-7, 1e-6), torch.float32: (1e-6, 1e-5, 1e-4)}


class Kernel(Protocol):
    """What a posterior needs of a kernel. `signal` and `noise` are scalar variances."""

    @property
    def lengths(self) -> Tensor: ...
    @property
    def signal(self) -> Tensor: ...
    @property
    def noise(self) -> Tensor: ...
    def covariance(self, a: Tensor, b: Tensor) -> Tensor: ...
    def variances(self, x: Tensor) -> Tensor: ...
    def noisy_cholesky(self, x: Tensor) -> Tensor: ...
    def random_basis(self, features: int, seed: int) -> Callable[[Tensor], Tensor]:
        """Return a map from `[n, features]` to `[n, any]`, whose products approximate the covariance."""


class Stationary(ABC):
    """A kernel that depends on differences alone, and so has random Fourier features."""

    signal: Tensor
    noise: Tensor

    @abstractmethod
    def covariance(self, a: Tensor, b: Tensor) -> Tensor: ...
    @abstractmethod
    def frequencies(self, features: int, count: int, seed: int) -> Tensor: ...

    def variances(self, x: Tensor) -> Tensor:
        return self.signal

    def noisy_cholesky(self, x: Tensor) -> Tensor:
        """Map `[n, features]` to the lower factor of the covariance of noisy answers, `[n, n]`."""
        return cholesky(self.covariance(x, x) + self.noise * torch.eye(len(x), dtype=x.dtype, device=x.device))

    def random_basis(self, features: int, seed: int) -> Callable[[Tensor], Tensor]:
        frequencies, size = self.frequencies(features, _FREQUENCIES, seed), (self.signal / _FREQUENCIES).sqrt()

        def waves(x: Tensor) -> Tensor:
            phases = x @ frequencies
            return size * torch.cat([phases.sin(), phases.cos()], -1)

        return waves


@dataclass(frozen=True)
class Hyperparameters(Stationary):
    """A Matern or RBF kernel. `lengths` is `[features]` or `[1]`; `signal` and `noise` are scalar variances."""

    kernel: KernelName
    lengths: Tensor
    signal: Tensor
    noise: Tensor

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        """Map `[n, features]` and `[m, features]` to `[n, m]`."""
        squares = _squared_distances(a / self.lengths, b / self.lengths)
        if self.kernel == "rbf":
            return self.signal * (squares / -2).exp()
        root = (5 * squares).sqrt()
        return (1 + root).add(squares, alpha=5 / 3) * (self.signal.log() - root).exp()

    def frequencies(self, features: int, count: int, seed: int) -> Tensor:
        """Draw a sample of the kernel's spectrum, `[features, count]`, for random Fourier features."""
        return (unit_frequencies(self.kernel, features, count, seed).T.to(self.lengths) / self.lengths).T


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Map `[n, features]` and `[m, features]` to `[n, m]`. They stay above 0, where a root has no gradient."""
    norms = a.square().sum(1, keepdim=True) + b.square().sum(1)
    return torch.addmm(norms, a, b.T, alpha=-2).clamp(min=1e-30)


def unit_frequencies(kernel: KernelName, features: int, count: int, seed: int) -> Tensor:
    """Sample the spectrum at length scale 1 quasi-randomly, `[features, count]`: normal, or else Student's t."""
    # Gamma samples from the global generator, which is put back as it was.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if features <= SobolEngine.MAXDIM:
            uniform = SobolEngine(features, scramble=True).draw(count, dtype=torch.float64)
        else:
            uniform = torch.rand(count, features, dtype=torch.float64)
        unit: Tensor = math.sqrt(2) * torch.erfinv((2 * uniform - 1) * (1 - torch.finfo(torch.float64).eps))
        if kernel == "matern":
            smoothness = unit.new_tensor(2.5)
            unit = unit * Gamma(smoothness, smoothness).rsample((count, 1)).rsqrt()
    return unit.T


def cholesky(covariance: Tensor) -> Tensor:
    """Factor `[..., n, n]`. Where rounding has made a matrix indefinite, add a little to its diagonal."""
    factor: Tensor
    factor, failures = torch.linalg.cholesky_ex(covariance)
    for jitter in _JITTERS[covariance.dtype]:
        if not failures.any():
            return factor
        identity = torch.eye(covariance.shape[-1], dtype=covariance.dtype, device=covariance.device)
        factor, failures = torch.linalg.cholesky_ex(covariance + jitter * identity)
    if failures.any():
        raise RuntimeError("A Gaussian process's covariance is not positive definite.")
    return factor


def negative_log_evidence(hyper: Hyperparameters, x: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return the negative log evidence of `targets`, `[n, outputs]`, summed over outputs, and its gradient.

    The gradient, `[features + 2]`, is by the logs of each feature's length, of the signal and of the noise
    (Rasmussen and Williams 2006, equation 5.9). Written out, it takes a third of autograd's time.
    """
    scaled, (count, outputs) = x / hyper.lengths, targets.shape
    squares = _squared_distances(scaled, scaled)
    # `slope` is the covariance's derivative by the squared distance, times -2.
    if hyper.kernel == "rbf":
        covariance = slope = hyper.signal * (squares / -2).exp()
    else:
        root = (5 * squares).sqrt_()
        decay = (hyper.signal.log() - root).exp_()
        slope = (1 + root).mul_(decay).mul_(5 / 3)
        covariance = (0.6 * slope).addcmul_(squares, decay, value=5 / 3)
    factor = cholesky(covariance + hyper.noise * torch.eye(count, dtype=x.dtype, device=x.device))
    precision = torch.cholesky_inverse(factor)
    weights = precision @ targets
    normaliser = factor.diagonal().log().sum() + count * math.log(2 * math.pi) / 2
    total = (weights * targets).sum() / 2 + outputs * normaliser

    by_covariance = torch.addmm(precision, weights, weights.T, beta=outputs / 2, alpha=-1 / 2)
    by_pair = by_covariance * slope
    by_lengths = 2 * (scaled * (by_pair.sum(1, keepdim=True) * scaled - by_pair @ scaled)).sum(0)
    by_variances = [(by_covariance * covariance).sum(), hyper.noise * by_covariance.diagonal().sum()]
    return total, torch.cat([by_lengths, torch.stack(by_variances)])


def leave_one_out(hyper: Kernel, x: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return each point's latent mean, `[n, outputs]`, and variance, `[n, 1]`, given all the other points."""
    precision = torch.cholesky_inverse(hyper.noisy_cholesky(x))
    variance = 1 / precision.diagonal()[:, None]
    return targets - variance * (precision @ targets), (variance - hyper.noise).clamp(min=0)


def fit_hyperparameters(
    kernel: KernelName,
    x: Tensor,
    targets: Tensor,
    least_noise: float,
    embeddings: Sequence[int] = (),
) -> Hyperparameters:
    """Find the posterior mode, for `x`, `[n, features]`, and `targets`, `[n, outputs]`, of unit variance.

    `embeddings` are the widths of the last blocks of features, each of which has one length scale.
    """
    distances = torch.pdist(x[:256])
    distances = distances[distances > 0]
    typical = distances.median().log().item() if len(distances) else 0.0
    own = x.shape[1] - sum(embeddings)
    widths = [*([1] * own if own <= _MOST_SEPARATE_LENGTHS else [own]), *embeddings]
    count = len(widths)
    # The hyperparameter that each entry of the evidence's gradient belongs to.
    owners = np.arange(count + 2).repeat([*widths, 1, 1])

    # Rows chosen near a boundary look like noise, and would shrink a shared length until no row told of another.
    shortest = 1.0 if targets.shape[1] > 1 and count < x.shape[1] else 5.0
    # The normal prior's mean and spread, and the bounds, of the logs of each length, the signal and the noise.
    length, signal = (typical, 1.0, typical - shortest, typical + 5), (0.0, 1.5, -5.0, 6.0)
    means, spreads, lows, highs = np.array([*[length] * count, signal, (-3.0, 2.0, math.log(least_noise), 1.0)]).T

    def hyperparameters(logs: NDArray[np.float64]) -> Hyperparameters:
        values = torch.from_numpy(np.exp(logs if count == 1 else logs[owners])).to(x)
        return Hyperparameters(kernel, values[:-2].clone(), values[-2].clone(), values[-1].clone())

    def objective(logs: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        loss, gradient = negative_log_evidence(hyperparameters(logs), x, targets)
        deviations = (logs - means) / spreads
        prior = np.sum(deviations**2 / 2 + np.log(spreads * math.sqrt(2 * math.pi)))
        slopes = np.bincount(owners, gradient.cpu().numpy()) + deviations / spreads
        return (loss.item() + prior) / targets.numel(), slopes / targets.numel()

    return hyperparameters(minimise(objective, means, (lows, highs), _ITERATIONS, _TOLERANCE))
