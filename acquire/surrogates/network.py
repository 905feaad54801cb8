"""What the network surrogates share: their settings, their fitting and their fitted value."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import torch
from pydantic import Field, ValidationInfo, field_validator
from torch import Tensor

from acquire.data.features import InputLayout
from acquire.errors import InputError
from acquire.surrogates.contract import DEFAULT_DRAWS, Draws, Posterior, TakesLayout, check_size
from acquire.surrogates.layers import Activation, StackedNetwork
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.likelihoods import Gaussian, Likelihood

_ROWS_TO_REHEARSE = 2000


@dataclass(frozen=True, kw_only=True)
class NetworkPosterior:
    """`added_noise` is a variance that a regression adds to the one it learned."""

    likelihood: Likelihood
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)
    added_noise: float = 0.0

    @abstractmethod
    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        """Up to `n` fixed networks, as one function from `[1, points, features]` to `[n, points, outputs]`."""

    @abstractmethod
    def weights(self) -> dict[str, Tensor]: ...

    def draw(self, n: int, seed: int) -> Draws:
        network = self.sample(n, torch.Generator().manual_seed(seed))
        if not isinstance(self.likelihood, Gaussian):
            return lambda x: network(x[None])
        shift = torch.tensor([0, self.added_noise], dtype=torch.float32)
        return lambda x: self.likelihood.link(network(x[None])) + shift.to(x.device)

    def tensors(self) -> dict[str, Tensor]:
        named = self.weights() | {"added_noise": torch.tensor(self.added_noise, dtype=torch.float64)}
        return {name: tensor.detach().cpu().contiguous() for name, tensor in named.items()}


@dataclass(frozen=True, kw_only=True)
class FittedNetwork(NetworkPosterior):
    """Each member of `network` is a draw."""

    network: StackedNetwork

    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        if n >= self.network.members:
            return self.network
        chosen = torch.randperm(self.network.members, generator=generator)[:n]
        return self.network.map(lambda tensor: tensor[chosen] if len(tensor) > 1 else tensor)

    def weights(self) -> dict[str, Tensor]:
        return self.network.tensors()

    def features(self, x: Tensor) -> Tensor:
        """The last hidden layers of up to four members, side by side."""
        return self.network.map(lambda tensor: tensor[:4]).hidden(x[None]).transpose(0, 1).flatten(1)


class NetworkSurrogate(TakesLayout):
    network: Literal["dense", "conv"] = "dense"
    """dense, or conv for images."""
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer."""
    depth: int = Field(2, ge=1, le=16)
    """Hidden layers. In conv, all the convolutions count as the first."""
    activation: Activation | None = None
    """relu, gelu or tanh. Unset: relu, or gelu for regression and conv."""
    steps: int | None = Field(None, ge=1, le=100_000)
    """Training steps. Unset: 25 passes over the labels, or 128 for values, from 400 (300 if not dense) to 4,000."""
    minibatch: int | None = Field(None, ge=1, le=8192)
    """Labels in each training step. Unset: 64, or 32 for other networks than dense."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """AdamW's peak learning rate. Unset: 0.02, and less beyond 16 features or for other networks than dense."""
    weight_decay: float = Field(0.4, ge=0, le=10)
    """AdamW's weight decay."""
    augment: bool | None = None
    """Train on slightly turned, scaled and shifted images. Unset: only conv does."""
    augmix: bool = False
    """Also train the predictions to agree on AugMix views of each image."""
    adversarial: float = Field(0.0, ge=0, le=1)
    """Also train on rows moved against the gradient's sign, by this share of each feature's range. true is 0.01."""
    ncp: float = Field(0.0, ge=0, le=100)
    """The weight of a noise-contrastive prior, which asks for doubt at noised rows. true is 0.1."""
    ncp_noise: float = Field(1.0, gt=0, le=100)
    """The deviation of that noise, in those of the features."""

    @field_validator("adversarial", "ncp", mode="before")
    @classmethod
    def _switch(cls, value: Any, info: ValidationInfo) -> Any:
        return {"true": 0.01 if info.field_name == "adversarial" else 0.1, "false": 0}.get(str(value).lower(), value)

    def check_layout(self, layout: InputLayout) -> None:
        wishes = {"network=conv": self.network == "conv", "augment=true": self.augment, "augmix=true": self.augmix}
        if not layout.image and (wish := next((text for text, is_made in wishes.items() if is_made), None)):
            raise InputError(
                f"--set {wish} needs pictures: an array of shape [rows, height, width] or with channels too, "
                "8 pixels or more a side, or a folder with --encoder pixels."
            )

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> NetworkPosterior:
        self.check_layout(self.layout)
        check_size(self, type(self).__name__.lower(), len(x))
        lesson = self._lesson(x, y, likelihood, torch.Generator().manual_seed(seed))
        fitted = self._fit(lesson, init)
        if not isinstance(likelihood, Gaussian) or len(x) < 4:
            return fitted
        # A network fits its own labels too well to learn their noise, so a second fit, without a
        # quarter of them, measures how much is missing.
        kept, held = lesson.split()
        rehearsal = self._fit(kept, None).draw(DEFAULT_DRAWS, seed)
        added = likelihood.missing_variance(rehearsal(held.x[:_ROWS_TO_REHEARSE]), held.y[:_ROWS_TO_REHEARSE])
        return replace(fitted, added_noise=added, diagnostics={**fitted.diagnostics, "added_noise": added})

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        return replace(self._restore(tensors, likelihood), added_noise=tensors["added_noise"].item())

    @abstractmethod
    def _fit(self, lesson: Lesson, init: Posterior | None) -> NetworkPosterior: ...

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        return FittedNetwork(network=self._stored_network(tensors, likelihood), likelihood=likelihood)

    def _stored_network(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> StackedNetwork:
        return StackedNetwork.from_tensors(tensors, self._activation(likelihood))

    def _activation(self, likelihood: Likelihood) -> Activation:
        # ReLU is the cheapest, and classifies as well; a smooth function fits smooth targets better.
        return self.activation or ("gelu" if isinstance(likelihood, Gaussian) or self.network == "conv" else "relu")

    def _lesson(self, x: Tensor, y: Tensor, likelihood: Likelihood, generator: torch.Generator) -> Lesson:
        rows, features = x.shape
        is_dense = self.network == "dense"
        minibatch = self.minibatch or (64 if is_dense else 32)
        # Adam moves every weight about equally, so a wide input moves the first layer's output more.
        rate = 0.02 * min(1.0, 16 / features) ** 0.4 if is_dense else 0.005 if self.network == "conv" else 0.002
        augment = self.network == "conv" if self.augment is None else self.augment
        passes = 128 if isinstance(likelihood, Gaussian) else 25
        return Lesson(
            x=x,
            y=y,
            likelihood=likelihood,
            generator=generator,
            steps=self.steps or min(max(400 if is_dense else 300, math.ceil(passes * rows / minibatch)), 4000),
            minibatch=min(minibatch, rows),
            rate=self.learning_rate or rate,
            weight_decay=self.weight_decay,
            jittered=self.layout.image if augment else None,
            mixed=self.layout.image if self.augmix else None,
            adversarial=self.adversarial,
            ncp=self.ncp,
            ncp_noise=self.ncp_noise,
        )

    def _trained(self, lesson: Lesson, members: int, init: Any = None, among: Tensor | None = None) -> FittedNetwork:
        """Independent networks. `among` is as for `Lesson.batches`."""
        network = self._start(lesson, members, init)
        diagnostics = lesson.train(network.parameters(), partial(lesson.loss, network), lesson.batches(members, among))
        return FittedNetwork(network=network.map(Tensor.detach), likelihood=lesson.likelihood, diagnostics=diagnostics)

    def _start(self, lesson: Lesson, members: int, init: Any = None) -> StackedNetwork:
        """Weights to train: random, or those of `init` if it has the same shapes."""
        image = self.layout.image if self.network == "conv" else None
        hidden = [self.width] * (max(self.depth - 1, 1) if image else self.depth)
        sizes = [lesson.x.shape[1], *hidden, lesson.likelihood.outputs]
        start = StackedNetwork.random(members, sizes, self._activation(lesson.likelihood), lesson.generator, image)
        if isinstance(init, FittedNetwork) and init.network.shapes() == start.shapes():
            start = replace(init.network, activation=start.activation)
        return start.map(lesson.trainable)


class Tempered(NetworkSurrogate):
    """A method with a density over weights."""

    tempering: float = Field(1.0, gt=0, le=100)
    """The posterior's temperature. Below 1, it is narrower."""
