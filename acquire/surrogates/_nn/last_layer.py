"""Fits a Gaussian over a last layer's weights, given fixed features. Laplace's method and the GP heads share it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from torch import Tensor

from acquire.surrogates._nn.base import NetworkPosterior

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Head:
    """A Gaussian whose weights are `mean + axes @ (spreads * noise) @ mixing.T`, for standard normal noise.

    `mean` and `spreads` are `[features, outputs]`, `axes` `[features, features]` and `mixing` `[outputs, outputs]`.
    """

    mean: Tensor
    axes: Tensor
    spreads: Tensor
    mixing: Tensor

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        return cls(*(tensors[f"head_{field.name}"] for field in fields(cls)))

    def tensors(self) -> dict[str, Tensor]:
        return {f"head_{name}": tensor for name, tensor in vars(self).items()}

    def tempered(self, temperature: float, like: Tensor) -> Self:
        """Scale the variance by `temperature`, and move the head to the type and device of `like`."""
        scaled = replace(self, spreads=self.spreads * math.sqrt(temperature))
        return type(self)(*(tensor.to(like).contiguous() for tensor in vars(scaled).values()))

    def sample(self, n: int, generator: torch.Generator) -> Tensor:
        """Draw weights, `[n, features, outputs]`.

        The noise is drawn unrotated, as eigenvectors differ between devices.
        """
        noise = torch.randn(n, *self.mean.shape, generator=generator, dtype=torch.float32).to(self.mean)
        return self.mean + self.axes @ (self.spreads * (self.axes.T @ noise @ self.mixing)) @ self.mixing.T

    def moments(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Map `[points, features]` to the outputs' means and variances, `[points, outputs]` each."""
        return features @ self.mean, (features @ self.axes).square() @ self.spreads.square() @ self.mixing.square().T


@dataclass(frozen=True)
class Spectrum:
    """The eigenvalues, `[features]`, and eigenvectors of a Gram matrix, in float64 on the CPU."""

    values: Tensor
    axes: Tensor

    @classmethod
    def of(cls, matrix: Tensor) -> Self:
        values, axes = torch.linalg.eigh(matrix.cpu().double())
        return cls(values.clamp(min=0), axes)


def summed_over_rows(term: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    """Sum a term over the rows in float64, on the CPU, a chunk at a time."""
    chunks = zip(x.split(_ROWS_AT_ONCE), y.split(_ROWS_AT_ONCE), strict=True)
    return torch.stack([term(*chunk).cpu().double() for chunk in chunks]).sum(0)


def gram_of(features: Callable[[Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    """Return the Gram matrix of the features with the answers as one more: `[features + 1, features + 1]`."""

    def term(rows: Tensor, answers: Tensor) -> Tensor:
        joined = torch.cat([features(rows), answers[:, None]], 1)
        joined = joined.cpu().double() if joined.device.type == "mps" else joined.double()
        return joined.T @ joined

    return summed_over_rows(term, x, y)


def regression_head(gram: Tensor, rows: int, trained: Tensor) -> tuple[Head, dict[str, float | str]]:
    """Fit a Bayesian linear regression, at the prior and noise of highest evidence.

    `gram` is as from `gram_of`. Of `trained`, `[features, 2]`, the column that gives the noise stays.
    """
    spectrum = Spectrum.of(gram[:-1, :-1])
    along = spectrum.axes.T @ gram[:-1, -1]
    ridges = (spectrum.values.sum() / rows + 1e-12) * torch.logspace(-5, 3, 81, dtype=torch.float64)[:, None]
    misfits = (gram[-1, -1] - (along.square() / (spectrum.values + ridges)).sum(1)).clamp(min=0)
    noises = (misfits / rows).clamp(min=1e-6)
    volumes = (spectrum.values / ridges).log1p().sum(1)
    evidence = -(misfits / noises + rows * (2 * math.pi * noises).log() + volumes) / 2
    best = int(evidence.argmax())
    precisions, noise = spectrum.values + ridges[best], noises[best]
    mean = torch.stack([spectrum.axes @ (along / precisions), trained[:, 1].cpu().double()], 1)
    spreads = torch.stack([(noise / precisions).sqrt(), 0 * precisions], 1)
    found = {"prior_precision": ridges[best] / noise, "noise": noise, "log_evidence": evidence[best]}
    return Head(mean, spectrum.axes, spreads, torch.eye(2)), {name: value.item() for name, value in found.items()}


@dataclass(frozen=True, kw_only=True)
class HeadPosterior(NetworkPosterior):
    head: Head

    @abstractmethod
    def basis(self, x: Tensor) -> Tensor:
        """Map `[..., points, inputs]` to the head's features, `[..., points, features]`."""

    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        weights = self.head.sample(n, generator)
        return lambda x: self.basis(x) @ weights

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self.head.moments(self.basis(x[None])[0])
        return self.linked(mean), variance
