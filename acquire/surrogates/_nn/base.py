"""Defines what the network surrogates share: their settings, their fitting and their fitted value."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self

import torch
from pydantic import Field, ValidationInfo, field_validator
from torch import Tensor

from acquire.encoders.features import InputLayout
from acquire.errors import InputError
from acquire.surrogates._nn.layers import Activation, StackedNetwork
from acquire.surrogates._nn.manual_backprop import has_manual_gradients, train_dense
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.base import DEFAULT_DRAWS, Draws, Posterior, TakesLayout, check_size
from acquire.surrogates.likelihoods import Gaussian, Likelihood

_MOST_HELD_OUT = 2000
_VALUES_FOR_RELU = 500


@dataclass(frozen=True)
class NetworkDraws:
    network: Callable[[Tensor], Tensor]
    linked: Callable[[Tensor], Tensor]

    def __call__(self, x: Tensor) -> Tensor:
        return self.linked(self.network(x[None]))


@dataclass(frozen=True, kw_only=True)
class NetworkPosterior:
    """A fitted network method.

    A regression keeps the share `kept_noise` of the variance that it learned, and adds `added_noise`.
    """

    likelihood: Likelihood
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)
    kept_noise: float = 1.0
    added_noise: float = 0.0

    @abstractmethod
    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        """Draw up to `n` fixed networks, as one function from `[1, points, features]` to `[n, points, outputs]`."""

    @abstractmethod
    def weights(self) -> dict[str, Tensor]: ...

    def draw(self, n: int, seed: int) -> Draws:
        return NetworkDraws(self.sample(n, torch.Generator().manual_seed(seed)), self.linked)

    def linked(self, raw: Tensor) -> Tensor:
        """Turn a last layer's output into the likelihood's parameters."""
        if not isinstance(self.likelihood, Gaussian):
            return raw
        mean, noise = self.likelihood.link(raw).unbind(-1)
        return torch.stack([mean, self.kept_noise * noise + self.added_noise], -1)

    def tensors(self) -> dict[str, Tensor]:
        named = self.weights() | {"noise": torch.tensor([self.kept_noise, self.added_noise], dtype=torch.float64)}
        return {name: tensor.detach().cpu().contiguous() for name, tensor in named.items()}


@dataclass(frozen=True, kw_only=True)
class FittedNetwork(NetworkPosterior):
    """A posterior in which each member of `network` is a draw."""

    network: StackedNetwork

    @classmethod
    def of(cls, network: StackedNetwork, training_set: TrainingSet, diagnostics: Mapping[str, float | str]) -> Self:
        return cls(network=network.map(Tensor.detach), likelihood=training_set.likelihood, diagnostics=diagnostics)

    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        if n >= self.network.members:
            return self.network
        chosen = torch.randperm(self.network.members, generator=generator)[:n]
        return self.network.map(lambda tensor: tensor[chosen] if len(tensor) > 1 else tensor)

    def weights(self) -> dict[str, Tensor]:
        return self.network.tensors()

    def features(self, x: Tensor) -> Tensor:
        """Return the last hidden layers of up to four members, side by side."""
        return self.network.map(lambda tensor: tensor[:4]).hidden(x[None]).transpose(0, 1).flatten(1)


def dense_rate(features: int) -> float:
    """The usual peak learning rate of a dense network."""
    # Adam moves every weight about equally, so a wide input moves the first layer's output more.
    return 0.02 * math.pow(min(1.0, 16 / features), 0.4)


class NetworkSurrogate(TakesLayout):
    network: Literal["dense", "conv"] = "dense"
    """dense, or conv for images."""
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer."""
    depth: int = Field(2, ge=1, le=16)
    """Hidden layers. In conv, all the convolutions count as the first."""
    activation: Activation | None = None
    """relu, gelu or tanh. Unset: relu, or gelu for conv and for under 500 values."""
    steps: int | None = Field(None, ge=1, le=100_000)
    """Training steps. Unset: 25 passes over the labels, or 128 for values, from 400 (300 if not dense) to 4,000."""
    minibatch: int | None = Field(None, ge=1, le=8192)
    """Labels in each training step. Unset: 64, up to 256 for many values, or 32 if not dense."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """AdamW's peak learning rate. Unset: 0.02, and less beyond 16 features or for other networks than dense."""
    weight_decay: float | None = Field(None, ge=0, le=10)
    """AdamW's weight decay. Unset: 0.4, and less beyond 500 labels, or 200 values."""
    augment: bool | None = None
    """Train on slightly turned, scaled and shifted images. Unset: only conv does."""
    augmix: bool = False
    """Also train the predictions to agree on AugMix views of each image."""
    adversarial: float = Field(0.0, ge=0, le=1)
    """Also train on rows moved against the gradient's sign, by this share of each feature's range. true is 0.01."""
    ncp: float = Field(0.0, ge=0, le=100)
    """The weight of a noise-contrastive prior, which raises uncertainty at noisy copies of the rows. true is 0.1."""
    ncp_noise: float = Field(1.0, gt=0, le=100)
    """The noise for ncp, in standard deviations of the features."""
    measures_noise: bool = Field(True, exclude=True)

    @field_validator("adversarial", "ncp", mode="before")
    @classmethod
    def _switch(cls, value: Any, info: ValidationInfo) -> Any:
        return {"true": 0.01 if info.field_name == "adversarial" else 0.1, "false": 0}.get(str(value).lower(), value)

    def check_layout(self, layout: InputLayout) -> None:
        options = {"network=conv": self.network == "conv", "augment=true": self.augment, "augmix=true": self.augmix}
        if not layout.image and (option := next((text for text, is_set in options.items() if is_set), None)):
            raise InputError(
                f"--set {option} needs pictures: an array of shape [rows, height, width] or with channels too, "
                "8 pixels or more a side, or a folder with --encoder pixels."
            )

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> NetworkPosterior:
        self.check_layout(self.layout)
        check_size(self, type(self).__name__.lower(), len(x))
        training_set = self._training_set(x, y, likelihood, torch.Generator().manual_seed(seed))
        if not isinstance(likelihood, Gaussian) or len(x) < 4 or not self.measures_noise:
            return self._fit(training_set)
        # A network fits its own labels too well to learn their noise, so a second fit, without a
        # quarter of them, measures how much is missing.
        fitted, second, held = self._fit_twice(training_set)
        outputs = second.draw(DEFAULT_DRAWS, seed)(held.x[:_MOST_HELD_OUT])
        share, added = likelihood.corrected_noise(outputs, held.y[:_MOST_HELD_OUT])
        found = {"kept_noise": share, "added_noise": added}
        return replace(fitted, kept_noise=share, added_noise=added, diagnostics={**fitted.diagnostics, **found})

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        share, added = tensors["noise"].tolist()
        return replace(self._restore(tensors, likelihood), kept_noise=share, added_noise=added)

    @abstractmethod
    def _fit(self, training_set: TrainingSet) -> NetworkPosterior: ...

    def _fit_twice(self, training_set: TrainingSet) -> tuple[NetworkPosterior, NetworkPosterior, TrainingSet]:
        """Return a fit on all the labels, a fit without a random quarter of them, and that quarter."""
        fitted = self._fit(training_set)
        kept, held = training_set.split()
        return fitted, self._fit(kept), held

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        return FittedNetwork(network=StackedNetwork.from_tensors(tensors), likelihood=likelihood)

    def _activation(self, training_set: TrainingSet) -> Activation:
        # ReLU is the cheapest, and does as well, but a smooth function guesses better between few values.
        is_sparse = isinstance(training_set.likelihood, Gaussian) and len(training_set.x) < _VALUES_FOR_RELU
        return self.activation or ("gelu" if is_sparse or self.network == "conv" else "relu")

    def _training_set(self, x: Tensor, y: Tensor, likelihood: Likelihood, generator: torch.Generator) -> TrainingSet:
        rows, features = x.shape
        is_dense, is_regression = self.network == "dense", isinstance(likelihood, Gaussian)
        minibatch = self.minibatch or (min(max(64, rows // 32 if is_regression else 0), 256) if is_dense else 32)
        # As a prior does, it counts for less beside more labels.
        decay = 0.4 * min(1.0, (200 if is_regression else 500) / rows)
        rate = dense_rate(features) if is_dense else 0.005 if self.network == "conv" else 0.002
        augment = self.network == "conv" if self.augment is None else self.augment
        passes = 128 if is_regression else 25
        return TrainingSet(
            x=x,
            y=y,
            likelihood=likelihood,
            generator=generator,
            steps=self.steps or min(max(400 if is_dense else 300, math.ceil(passes * rows / minibatch)), 4000),
            minibatch=min(minibatch, rows),
            rate=self.learning_rate or rate,
            weight_decay=decay if self.weight_decay is None else self.weight_decay,
            jittered=self.layout.image if augment else None,
            mixed=self.layout.image if self.augmix else None,
            adversarial=self.adversarial,
            ncp=self.ncp,
            ncp_noise=self.ncp_noise,
        )

    def _trained(self, training_set: TrainingSet, members: int, among: Tensor | None = None) -> FittedNetwork:
        """Train independent networks. `among` is as for `TrainingSet.batches`."""
        network, batches = self._start(training_set, members), training_set.batches(members, among)
        if has_manual_gradients(network, training_set):
            diagnostics = train_dense(network, training_set, batches)
        else:
            diagnostics = training_set.train(network.parameters(), partial(training_set.loss, network), batches)
        return FittedNetwork.of(network, training_set, diagnostics)

    def _start(self, training_set: TrainingSet, members: int) -> StackedNetwork:
        """Return random weights to train."""
        image = self.layout.image if self.network == "conv" else None
        hidden = [self.width] * (max(self.depth - 1, 1) if image else self.depth)
        sizes = [training_set.x.shape[1], *hidden, training_set.likelihood.outputs]
        start = StackedNetwork.random(members, sizes, self._activation(training_set), training_set.generator, image)
        return start.map(training_set.trainable)


class HasMembers(NetworkSurrogate):
    """A method whose draws are the members of an ensemble."""

    members: int = Field(8, ge=1, le=256)
    """Networks in the ensemble."""

    @property
    def draws(self) -> int:
        return self.members


class Tempered(NetworkSurrogate):
    """A method with a density over weights."""

    tempering: float = Field(1.0, gt=0, le=100)
    """The posterior's temperature. Below 1, it is narrower."""
