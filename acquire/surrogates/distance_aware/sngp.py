"""SNGP (Liu et al. 2020): residual blocks of bounded spectral norm, under a GP of random Fourier features.

The blocks start from the input itself, so that distances stay roughly what they were. One pass after training gives
the head's covariance, as for a Gaussian likelihood.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize, pad

from acquire.surrogates._nn.base import NetworkPosterior, Tempered
from acquire.surrogates._nn.last_layer import Head, HeadPosterior, Spectrum, gram_of, regression_head
from acquire.surrogates._nn.layers import ACTIVATIONS, Activation, stored_activation
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.base import DEFAULT_DRAWS
from acquire.surrogates.likelihoods import Gaussian, Likelihood

# The features have length 1, so the head's weights must be large. This lets them get there at the blocks' rate.
_HEAD_GAIN = 10.0
_RIDGE = 1.0


@dataclass(frozen=True)
class Backbone:
    """Residual blocks, and the random Fourier features above them.

    A block adds `activation(h @ inner + bias) @ outer`. Each tensor but the last two has the blocks first.
    """

    activation: Activation
    inner: Tensor
    biases: Tensor
    outer: Tensor
    frequencies: Tensor
    phases: Tensor

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        return cls(stored_activation(tensors), *(tensors[field.name] for field in fields(cls)[1:]))

    def tensors(self) -> dict[str, Tensor]:
        named = {name: tensor for name, tensor in vars(self).items() if isinstance(tensor, Tensor)}
        return named | {self.activation: torch.zeros(0)}

    def hidden(self, x: Tensor, masks: Tensor | None = None) -> Tensor:
        """Map `[..., points, features]` to `[..., points, hidden]`. `masks`, `[blocks, ..., width]`, drop units."""
        h = pad(x, (0, len(self.frequencies) - x.shape[-1]))
        for block, (inner, bias, outer) in enumerate(zip(self.inner, self.biases, self.outer, strict=True)):
            units = ACTIVATIONS[self.activation](h @ inner + bias)
            h = h + (units if masks is None else units * masks[block]) @ outer
        return h

    def __call__(self, x: Tensor, masks: Tensor | None = None) -> Tensor:
        """Map rows to features whose products approximate an RBF kernel, `[..., points, waves]`."""
        return (self.hidden(x, masks) @ self.frequencies + self.phases).cos() * math.sqrt(2 / len(self.phases))


class SpectralBound:
    """Shrinks those of `[blocks, in, out]` whose norm is above `bound`, by one step of power iteration a call."""

    def __init__(self, start: Tensor, bound: float) -> None:
        self.left, self._bound = normalize(start, dim=1), bound

    def __call__(self, weights: Tensor) -> Tensor:
        with torch.no_grad():
            right = normalize(weights.mT @ self.left, dim=1)
            left = normalize(weights @ right, dim=1)
            self.left.copy_(left)
        return weights / (left.mT @ weights @ right / self._bound).clamp(min=1)

    def exactly(self, weights: Tensor) -> Tensor:
        norms: Tensor = torch.linalg.matrix_norm(weights.detach().cpu(), 2, keepdim=True).to(weights)
        return weights.detach() / (norms / self._bound).clamp(min=1)


@dataclass(frozen=True, kw_only=True)
class SngpPosterior(HeadPosterior):
    backbone: Backbone

    def basis(self, x: Tensor) -> Tensor:
        return self.backbone(x)

    def features(self, x: Tensor) -> Tensor:
        return self.backbone.hidden(x)

    def weights(self) -> dict[str, Tensor]:
        return self.backbone.tensors() | self.head.tensors()


class Sngp(Tempered):
    """A distance-preserving network under a GP head: uncertain far from the labels (Liu et al. 2020)."""

    network: Literal["dense"] = Field("dense", exclude=True)
    weight_decay: float = Field(0.4, ge=0, le=10)
    """AdamW's weight decay."""
    norm_bound: float = Field(0.95, gt=0, le=1e6)
    """The largest spectral norm of a block's weights."""
    waves: int = Field(1024, ge=1, le=8192)
    """Random features of the GP head."""
    length: float = Field(1.0, gt=0, le=100)
    """The head's length scale, as a share of the distance within which a tenth of all pairs of rows lie."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to draw from the posterior, for scoring and predicting."""

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        backbone, head, diagnostics = self._fit_parts(training_set, lambda: None)
        return SngpPosterior(backbone=backbone, head=head, likelihood=training_set.likelihood, diagnostics=diagnostics)

    def _fit_parts(
        self, training_set: TrainingSet, masks: Callable[..., Tensor | None], *plan: Tensor
    ) -> tuple[Backbone, Head, dict[str, float | str]]:
        """Train the backbone, and fit its head. `masks` takes a step's part of the `plan`."""
        start = self._random_backbone(training_set)
        weights = training_set.trainable(torch.zeros(self.waves, training_set.likelihood.outputs, dtype=torch.float32))
        inner, outer = (
            SpectralBound(training_set.normal(*w.shape[:2], 1), self.norm_bound) for w in (start.inner, start.outer)
        )
        gain = 1.0 if isinstance(training_set.likelihood, Gaussian) else _HEAD_GAIN

        def loss(batch: Tensor, *picked: Tensor) -> Tensor:
            bounded = replace(start, inner=inner(start.inner), outer=outer(start.outer))
            return training_set.loss(lambda x: gain * (bounded(x, masks(*picked)) @ weights), batch)

        parameters = [start.inner, start.biases, start.outer, weights]
        batches, vectors = training_set.batches(1), [inner.left, outer.left]
        diagnostics = training_set.train(parameters, loss, batches, *plan, also_changed=vectors)
        backbone = replace(
            start, inner=inner.exactly(start.inner), biases=start.biases.detach(), outer=outer.exactly(start.outer)
        )
        gram, trained = gram_of(backbone, training_set.x, training_set.y), gain * weights.detach()
        if isinstance(training_set.likelihood, Gaussian):
            head, found = regression_head(gram, len(training_set.x), trained)
        else:
            head, found = _classification_head(gram[:-1, :-1], trained)
        return backbone, head.tempered(self.tempering, training_set.x), diagnostics | found

    def _random_backbone(self, training_set: TrainingSet) -> Backbone:
        x, normal, trainable = training_set.x, training_set.normal, training_set.trainable
        hidden = max(x.shape[1], 32)
        distances = torch.pdist(x[:: len(x) // 500 + 1].cpu())
        near = distances[distances > 0].quantile(0.1).item() if distances.any() else 1.0
        return Backbone(
            self._activation(training_set),
            trainable(normal(self.depth, hidden, self.width) / math.sqrt(hidden + self.width)),
            trainable(torch.zeros(self.depth, self.width, dtype=torch.float32)),
            trainable(0.1 * normal(self.depth, self.width, hidden) / math.sqrt(hidden + self.width)),
            normal(hidden, self.waves) / (self.length * near),
            2 * math.pi * torch.rand(self.waves, generator=training_set.generator, dtype=torch.float32).to(x),
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        backbone = Backbone.from_tensors(tensors)
        return SngpPosterior(backbone=backbone, head=Head.from_tensors(tensors), likelihood=likelihood)


def _classification_head(gram: Tensor, trained: Tensor) -> tuple[Head, dict[str, float | str]]:
    """Fit a head with the weights' square, over the directions that the labels settle, as its prior variance.

    The rule is MacKay's (1992).
    """
    spectrum, classes = Spectrum.of(gram), trained.shape[1]
    unsettled = _RIDGE / (_RIDGE + spectrum.values)
    signal = trained.square().sum().item() / classes / (1 - unsettled).sum().item()
    spreads = (signal * unsettled).sqrt()[:, None].expand(-1, classes)
    return Head(trained, spectrum.axes, spreads, torch.eye(classes)), {"signal": signal}
