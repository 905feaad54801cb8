"""The GP's kernel, and the search for its hyperparameters. All outputs share one kernel."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import torch
from botorch.optim.core import scipy_minimize
from botorch.sampling.pathwise.features import gen_kernel_features
from gpytorch.kernels import MaternKernel, RBFKernel
from gpytorch.priors import LogNormalPrior
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

KernelName = Literal["matern", "rbf"]

# With more features, a length scale for each costs more than a few hundred labels can tell.
_MOST_SEPARATE_LENGTHS = 32
_ITERATIONS = 40
_FREQUENCIES = 512


class Kernel(Protocol):
    """What a posterior needs. `signal` and `noise` are scalar variances."""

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
        """From `[n, features]` to `[n, any]`, whose products approximate the covariance."""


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
        """`[n, features]` to the lower factor of the covariance of noisy answers, `[n, n]`."""
        return cholesky(self.covariance(x, x) + self.noise * torch.eye(len(x), dtype=x.dtype, device=x.device))

    def random_basis(self, features: int, seed: int) -> Callable[[Tensor], Tensor]:
        frequencies, size = self.frequencies(features, _FREQUENCIES, seed), (self.signal / _FREQUENCIES).sqrt()

        def waves(x: Tensor) -> Tensor:
            phases = x @ frequencies
            return size * torch.cat([phases.sin(), phases.cos()], -1)

        return waves


@dataclass(frozen=True)
class Hyperparameters(Stationary):
    """`lengths` is `[features]` or `[1]`; `signal` and `noise` are scalar variances."""

    kernel: KernelName
    lengths: Tensor
    signal: Tensor
    noise: Tensor

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        """`[n, features]` and `[m, features]` to `[n, m]`."""
        covariance: Tensor = _unit_kernel(self.kernel).to(a).forward(a / self.lengths, b / self.lengths)
        return self.signal * covariance

    def frequencies(self, features: int, count: int, seed: int) -> Tensor:
        """A sample of the kernel's spectrum, `[features, count]`, for random Fourier features."""
        return (unit_frequencies(self.kernel, features, count, seed).T.to(self.lengths) / self.lengths).T


def unit_frequencies(kernel: KernelName, features: int, count: int, seed: int) -> Tensor:
    """A sample of the spectrum at length scale 1, `[features, count]`."""
    # BoTorch samples from the global generator, which is put back as it was.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        unit: Tensor = gen_kernel_features(_unit_kernel(kernel), features, 2 * count).weight
    return unit.T


def cholesky(covariance: Tensor) -> Tensor:
    factor: Tensor = psd_safe_cholesky(covariance)
    return factor


def _unit_kernel(name: KernelName) -> MaternKernel | RBFKernel:
    kernel = (MaternKernel(nu=2.5) if name == "matern" else RBFKernel()).double()
    kernel.lengthscale = torch.ones((), dtype=torch.float64)
    return kernel.requires_grad_(False)


def negative_log_evidence(hyper: Hyperparameters, x: Tensor, targets: Tensor) -> Tensor:
    """Of `targets`, `[n, outputs]`, summed over outputs, from a single Cholesky factor."""
    factor = hyper.noisy_cholesky(x)
    misfit = torch.linalg.solve_triangular(factor, targets, upper=False).square().sum()
    normaliser = factor.diagonal().log().sum() + len(x) * math.log(2 * math.pi) / 2
    total: Tensor = misfit / 2 + targets.shape[1] * normaliser
    return total


def leave_one_out(hyper: Kernel, x: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's latent mean, `[n, outputs]`, and variance, `[n, 1]`, given all the other points."""
    precision = torch.cholesky_inverse(hyper.noisy_cholesky(x))
    variance = 1 / precision.diagonal()[:, None]
    return targets - variance * (precision @ targets), (variance - hyper.noise).clamp(min=0)


def fit_hyperparameters(
    kernel: KernelName,
    x: Tensor,
    targets: Tensor,
    least_noise: float,
    start: Hyperparameters | None,
    embeddings: Sequence[int] = (),
) -> Hyperparameters:
    """The posterior mode, for `x`, `[n, features]`, and `targets`, `[n, outputs]`, of unit variance.

    `embeddings` are the widths of the last blocks of features, each of which has one length scale.
    """
    distances = torch.pdist(x[:256])
    distances = distances[distances > 0]
    typical = distances.median().log().item() if len(distances) else 0.0
    own = x.shape[1] - sum(embeddings)
    widths = torch.tensor([*([1] * own if own <= _MOST_SEPARATE_LENGTHS else [own]), *embeddings], device=x.device)
    count = len(widths)

    def hyperparameters(lengths: Tensor, signal: Tensor, noise: Tensor) -> Hyperparameters:
        is_grouped = 1 < count < x.shape[1]
        return Hyperparameters(kernel, lengths.repeat_interleave(widths) if is_grouped else lengths, signal, noise)

    # Rows chosen near a boundary look like noise, and would shrink a shared length until no row told of another.
    shortest = 1.0 if targets.shape[1] > 1 and count < x.shape[1] else 5.0
    # Each log hyperparameter's size, prior mean, prior spread and bounds.
    priors = {
        "lengths": (count, typical, 1.0, (typical - shortest, typical + 5)),
        "signal": (1, 0.0, 1.5, (-5.0, 6.0)),
        "noise": (1, -3.0, 2.0, (math.log(least_noise), 1.0)),
    }
    warm = start is not None and len(start.lengths) == count
    logs = {
        name: (getattr(start, name).log().to(x) if warm else x.new_full((size,), mean)).clamp(*bounds).requires_grad_()
        for name, (size, mean, _, bounds) in priors.items()
    }

    def objective() -> tuple[Tensor, tuple[Tensor, ...]]:
        values = {name: log.exp() for name, log in logs.items()}
        loss = negative_log_evidence(hyperparameters(**values), x, targets)
        for name, (_, mean, spread, _) in priors.items():
            # Adding the log gives the density of the log, whose mode is the prior's mean.
            loss = loss - (LogNormalPrior(mean, spread).log_prob(values[name]) + logs[name]).sum()
        loss = loss / targets.numel()
        return loss, torch.autograd.grad(loss, list(logs.values()))

    with torch.enable_grad():
        scipy_minimize(
            objective,
            logs,
            bounds={name: prior[3] for name, prior in priors.items()},
            options={"maxiter": _ITERATIONS, "ftol": 1e-4},
        )
    return hyperparameters(**{name: log.detach().exp() for name, log in logs.items()})
