"""DUQ (van Amersfoort et al. 2020): an RBF kernel to each class's centroid, with a two-sided gradient penalty.

The logits are the logs of the kernel values above a floor, so that far from every centroid all classes are equal.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import one_hot

from acquire.errors import InputError
from acquire.surrogates._nn.base import NetworkPosterior, NetworkSurrogate
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.likelihoods import Categorical, Likelihood

_MOMENTUM = 0.99
_FLOOR = 0.01


def log_kernels(embedded: Tensor, centroids: Tensor) -> Tensor:
    """Map embeddings, `[..., classes * size]`, and centroids, `[classes, size]`, to `[..., classes]`."""
    return -(torch.unflatten(embedded, -1, centroids.shape) - centroids).square().mean(-1) / 2


def gradient_penalty(kernels: Tensor, x: Tensor) -> Tensor:
    """Penalise the sum of `kernels`, `[..., classes]`, for a slope against `x` whose length is not 1."""
    (slope,) = torch.autograd.grad(kernels.sum(), x, create_graph=True)
    return ((slope.square().sum(-1) + 1e-12).sqrt() - 1).square().mean()


@dataclass(frozen=True, kw_only=True)
class DuqPosterior(NetworkPosterior):
    """Class centroids, and a `network` that embeds a row once for each class, in units of the kernel's length."""

    network: StackedNetwork
    centroids: Tensor

    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        floor = _FLOOR / len(self.centroids)
        return lambda x: (log_kernels(self.network(x), self.centroids).exp() + floor).log()

    def features(self, x: Tensor) -> Tensor:
        return self.network.hidden(x[None])[0]

    def weights(self) -> dict[str, Tensor]:
        return self.network.tensors() | {"centroids": self.centroids}


class Duq(NetworkSurrogate):
    """Distances to learned class centroids, in one pass (van Amersfoort et al. 2020). Classification only."""

    kinds: ClassVar[tuple[str, ...]] = ("labelling",)

    weight_decay: float = Field(0.02, ge=0, le=10)
    """AdamW's weight decay."""
    centroid_size: int = Field(16, ge=1, le=1024)
    """Dimensions of a class's centroid."""
    penalty: float = Field(0.05, ge=0, le=100)
    """The weight of the gradient penalty."""

    @property
    def draws(self) -> int:
        return 1

    def check_task(self, task: str) -> None:
        if task != "classify":
            raise InputError("duq measures distances to classes, and this is a regression. Use --surrogate sngp.")

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        self.check_task("classify" if isinstance(training_set.likelihood, Categorical) else "regress")
        classes = training_set.likelihood.outputs
        network = self._start(replace(training_set, likelihood=Categorical(classes * self.centroid_size)), 1)
        sums, counts = training_set.normal(classes, self.centroid_size), training_set.x.new_ones(classes, 1)

        def data_loss(logs: Tensor, answers: Tensor) -> Tensor:
            """Score each class against the rest, by binary cross-entropy."""
            misses = (-torch.expm1(logs - 1e-6)).log()
            return -torch.where(one_hot(answers, classes).bool(), logs, misses).sum(-1).mean(1)

        def loss(batch: Tensor) -> Tensor:
            centroids, (inputs, answers) = sums / counts, training_set.examples(batch)
            embedded = network(inputs.requires_grad_())
            penalty = gradient_penalty(log_kernels(embedded, centroids).exp(), inputs)
            with torch.no_grad():
                member = one_hot(answers[0], classes).to(sums)[..., None]
                sums.lerp_((member * embedded[0].unflatten(-1, sums.shape)).sum(0), 1 - _MOMENTUM)
                counts.lerp_(member.sum(0), 1 - _MOMENTUM).clamp_(min=math.ulp(1.0))
            losses = training_set.losses(lambda x: log_kernels(network(x), centroids), batch, data_loss)
            return losses.mean() + self.penalty * penalty

        diagnostics = training_set.train(network.parameters(), loss, training_set.batches(1), replayable=False)
        fitted = network.map(Tensor.detach)
        return DuqPosterior(
            network=fitted, centroids=sums / counts, likelihood=training_set.likelihood, diagnostics=diagnostics
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        network = StackedNetwork.from_tensors(tensors)
        return DuqPosterior(network=network, centroids=tensors["centroids"], likelihood=likelihood)
