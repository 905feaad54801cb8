"""What the network surrogates share: their settings, their fitting and their fitted value."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from pydantic import Field
from torch import Tensor

from acquire.errors import AcquireError
from acquire.settings import Settings
from acquire.surrogates.contract import DEFAULT_DRAWS, Draws, Posterior
from acquire.surrogates.layers import Activation, StackedNetwork
from acquire.surrogates.likelihoods import Gaussian, Likelihood
from acquire.surrogates.trainer import one_cycle, shuffled_batches, train

Objective = tuple[Callable[..., Tensor], Sequence[Tensor]]
"""A loss and its plan, as `train` takes them."""


@dataclass(frozen=True)
class FittedNetwork:
    """`added_noise` is a variance that a regression adds to the one it learned."""

    network: StackedNetwork
    likelihood: Likelihood
    diagnostics: Mapping[str, float | str]
    added_noise: float

    @abstractmethod
    def sample(self, n: int, generator: torch.Generator) -> StackedNetwork:
        """Up to `n` members, each of which is one draw."""

    def draw(self, n: int, seed: int) -> Draws:
        network = self.sample(n, torch.Generator().manual_seed(seed))
        if not isinstance(self.likelihood, Gaussian):
            return lambda x: network(x[None])
        shift = network.weights[0].new_tensor([0, self.added_noise])
        return lambda x: self.likelihood.link(network(x[None])) + shift

    def tensors(self) -> dict[str, Tensor]:
        return self.network.tensors() | {"added_noise": torch.tensor(self.added_noise, dtype=torch.float64)}


class NetworkSurrogate(Settings):
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer."""
    depth: int = Field(2, ge=1, le=16)
    """Hidden layers."""
    activation: Activation | None = None
    """relu, gelu or tanh. Unset: relu, or gelu for regression."""
    steps: int | None = Field(None, ge=1, le=100_000)
    """Training steps. Unset: 25 passes over the labels, from 400 to 4,000 steps."""
    minibatch: int = Field(64, ge=1, le=8192)
    """Labels in each training step."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """AdamW's peak learning rate. Unset: 0.02, and less beyond 16 features."""
    weight_decay: float = Field(0.4, ge=0, le=10)
    """AdamW's weight decay."""

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> FittedNetwork:
        generator = torch.Generator().manual_seed(seed)
        fitted = self._fit(x, y, likelihood, generator, init)
        if not isinstance(likelihood, Gaussian) or len(x) < 4:
            return fitted
        # A network fits its own labels too well to learn their noise, so a second fit, without a
        # quarter of them, measures how much is missing.
        order = torch.randperm(len(x), generator=generator)
        held, kept = order[: len(x) // 4], order[len(x) // 4 :]
        rehearsal = self._fit(x[kept], y[kept], likelihood, generator, None).draw(DEFAULT_DRAWS, seed)
        added = likelihood.missing_variance(rehearsal(x[held]), y[held])
        return replace(fitted, added_noise=added, diagnostics={**fitted.diagnostics, "added_noise": added})

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> FittedNetwork:
        network = StackedNetwork.from_tensors(tensors, self._activation(likelihood))
        return replace(self._posterior(network, likelihood, {}), added_noise=tensors["added_noise"].item())

    @property
    def _members(self) -> int:
        return 1

    def _activation(self, likelihood: Likelihood) -> Activation:
        # ReLU is the cheapest, and classifies as well; a smooth function fits smooth targets better.
        return self.activation or ("gelu" if isinstance(likelihood, Gaussian) else "relu")

    @abstractmethod
    def _objective(
        self,
        loss: Callable[..., Tensor],
        batches: Tensor,
        generator: torch.Generator,
        device: torch.device,
    ) -> Objective:
        """What to train on, given the network's `loss(rows, masks=None)` and rows `[steps, members, minibatch]`."""

    @abstractmethod
    def _posterior(
        self, network: StackedNetwork, likelihood: Likelihood, diagnostics: Mapping[str, float]
    ) -> FittedNetwork: ...

    def _fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, generator: torch.Generator, init: Posterior | None
    ) -> FittedNetwork:
        rows, features = x.shape
        sizes = [features, *[self.width] * self.depth, likelihood.outputs]
        start = StackedNetwork.random(self._members, sizes, self._activation(likelihood), generator)
        if isinstance(init, FittedNetwork) and init.network.shapes() == start.shapes():
            start = replace(init.network, activation=start.activation)
        network = start.map(lambda tensor: tensor.to(x.device, copy=True).requires_grad_())

        def loss(batch: Tensor, masks: Tensor | None = None) -> Tensor:
            inputs = torch.nn.functional.embedding(batch, x)  # x[batch], by a quicker kernel
            return likelihood.loss(likelihood.link(network(inputs, masks)), y[batch])

        steps = self.steps or min(max(400, math.ceil(25 * rows / self.minibatch)), 4000)
        batches = shuffled_batches(rows, steps, self._members, min(self.minibatch, rows), generator)
        # Adam moves every weight about equally, so a wide input moves the first layer's output more.
        rate = self.learning_rate or 0.02 * min(1.0, 16 / features) ** 0.4
        objective = self._objective(loss, batches, generator, x.device)
        last = train(network.parameters(), *objective, one_cycle(rate, steps), self.weight_decay)
        if not math.isfinite(last):
            raise AcquireError(f"Training diverged. Try --set learning_rate={rate / 10:g}.")
        return self._posterior(network.map(Tensor.detach), likelihood, {"steps": steps, "last_loss": last})
