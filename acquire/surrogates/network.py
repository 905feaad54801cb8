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
from acquire.surrogates.backprop import is_written_out, train_dense
from acquire.surrogates.contract import DEFAULT_DRAWS, Draws, Posterior, TakesLayout, check_size
from acquire.surrogates.layers import Activation, StackedNetwork
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.likelihoods import Gaussian, Likelihood

_ROWS_TO_REHEARSE = 2000
_VALUES_FOR_RELU = 500


@dataclass(frozen=True)
class NetworkDraws:
    network: Callable[[Tensor], Tensor]
    linked: Callable[[Tensor], Tensor]

    def __call__(self, x: Tensor) -> Tensor:
        return self.linked(self.network(x[None]))


@dataclass(frozen=True, kw_only=True)
class NetworkPosterior:
    """A regression keeps the share `kept_noise` of the variance that it learned, and adds `added_noise`."""

    likelihood: Likelihood
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)
    kept_noise: float = 1.0
    added_noise: float = 0.0

    @abstractmethod
    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        """Up to `n` fixed networks, as one function from `[1, points, features]` to `[n, points, outputs]`."""

    @abstractmethod
    def weights(self) -> dict[str, Tensor]: ...

    def draw(self, n: int, seed: int) -> Draws:
        return NetworkDraws(self.sample(n, torch.Generator().manual_seed(seed)), self.linked)

    def linked(self, raw: Tensor) -> Tensor:
        """A last layer as the likelihood's parameters."""
        if not isinstance(self.likelihood, Gaussian):
            return raw
        mean, noise = self.likelihood.link(raw).unbind(-1)
        return torch.stack([mean, self.kept_noise * noise + self.added_noise], -1)

    def tensors(self) -> dict[str, Tensor]:
        named = self.weights() | {"noise": torch.tensor([self.kept_noise, self.added_noise], dtype=torch.float64)}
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
    """The weight of a noise-contrastive prior, which asks for doubt at noised rows. true is 0.1."""
    ncp_noise: float = Field(1.0, gt=0, le=100)
    """The deviation of that noise, in those of the features."""
    measures_noise: bool = Field(True, exclude=True)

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
        if not isinstance(likelihood, Gaussian) or len(x) < 4 or not self.measures_noise:
            return fitted
        # A network fits its own labels too well to learn their noise, so a second fit, without a
        # quarter of them, measures how much is missing.
        kept, held = lesson.split()
        rehearsal = self._fit(kept, None).draw(DEFAULT_DRAWS, seed)
        share, added = likelihood.corrected_noise(rehearsal(held.x[:_ROWS_TO_REHEARSE]), held.y[:_ROWS_TO_REHEARSE])
        found = {"kept_noise": share, "added_noise": added}
        return replace(fitted, kept_noise=share, added_noise=added, diagnostics={**fitted.diagnostics, **found})

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        share, added = tensors["noise"].tolist()
        return replace(self._restore(tensors, likelihood), kept_noise=share, added_noise=added)

    @abstractmethod
    def _fit(self, lesson: Lesson, init: Posterior | None) -> NetworkPosterior: ...

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        return FittedNetwork(network=StackedNetwork.from_tensors(tensors), likelihood=likelihood)

    def _activation(self, lesson: Lesson) -> Activation:
        # ReLU is the cheapest, and does as well, but a smooth function guesses better between few values.
        is_sparse = isinstance(lesson.likelihood, Gaussian) and len(lesson.x) < _VALUES_FOR_RELU
        return self.activation or ("gelu" if is_sparse or self.network == "conv" else "relu")

    def _lesson(self, x: Tensor, y: Tensor, likelihood: Likelihood, generator: torch.Generator) -> Lesson:
        rows, features = x.shape
        is_dense, is_regression = self.network == "dense", isinstance(likelihood, Gaussian)
        minibatch = self.minibatch or (min(max(64, is_regression * rows // 32), 256) if is_dense else 32)
        # As a prior does, it counts for less beside more labels.
        decay = 0.4 * min(1.0, (200 if is_regression else 500) / rows)
        # Adam moves every weight about equally, so a wide input moves the first layer's output more.
        rate = 0.02 * min(1.0, 16 / features) ** 0.4 if is_dense else 0.005 if self.network == "conv" else 0.002
        augment = self.network == "conv" if self.augment is None else self.augment
        passes = 128 if is_regression else 25
        return Lesson(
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

    def _trained(self, lesson: Lesson, members: int, init: Any = None, among: Tensor | None = None) -> FittedNetwork:
        """Independent networks. `among` is as for `Lesson.batches`."""
        network = self._start(lesson, members, init)
        if is_written_out(network, lesson):
            diagnostics = train_dense(network, lesson, lesson.batches(members, among))
        else:
            diagnostics = lesson.train(
                network.parameters(), partial(lesson.loss, network), lesson.batches(members, among)
            )
        return FittedNetwork(network=network.map(Tensor.detach), likelihood=lesson.likelihood, diagnostics=diagnostics)

    def _start(self, lesson: Lesson, members: int, init: Any = None) -> StackedNetwork:
        """Weights to train: random, or those of `init` if it has the same shapes."""
        image = self.layout.image if self.network == "conv" else None
        hidden = [self.width] * (max(self.depth - 1, 1) if image else self.depth)
        sizes = [lesson.x.shape[1], *hidden, lesson.likelihood.outputs]
        start = StackedNetwork.random(members, sizes, self._activation(lesson), lesson.generator, image)
        if isinstance(init, FittedNetwork) and init.network.shapes() == start.shapes():
            start = replace(init.network, activation=start.activation)
        return start.map(lesson.trainable)


class Tempered(NetworkSurrogate):
    """A method with a density over weights."""

    tempering: float = Field(1.0, gt=0, le=100)
    """The posterior's temperature. Below 1, it is narrower."""
