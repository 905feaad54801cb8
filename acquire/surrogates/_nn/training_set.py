"""Holds one fit's labels and training options. Every network surrogate takes its batches and its loss from here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import embedding

from acquire.errors import AcquireError
from acquire.surrogates._nn.augment import random_jitters, warped
from acquire.surrogates._nn.augmix import AugMix, disagreement
from acquire.surrogates._nn.layers import Image, is_indicator
from acquire.surrogates._nn.trainer import one_cycle, shuffled_batches, train
from acquire.surrogates.likelihoods import Categorical, Likelihood

Forward = Callable[[Tensor], Tensor]
"""From `[members, points, features]` to a last layer, `[members, points, outputs]`."""
DataLoss = Callable[[Tensor, Tensor], Tensor]
"""From a last layer and answers, `[members, points]`, to each member's mean loss."""

_VARIANTS = 4096
_CONSISTENCY = 12.0


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """The labelled rows, `x` of `[rows, features]` and `y` of `[rows]`, and how to train on them.

    With `jittered` or `mixed`, the rows are images of that shape. With a `noise` variance, a regression's loss is the
    exact Gaussian one. The other options are those of `NetworkSurrogate`. A batch's entries name a row and a random
    variant of it, as `row + rows * variant`.
    """

    x: Tensor
    y: Tensor
    likelihood: Likelihood
    generator: torch.Generator
    steps: int
    minibatch: int
    rate: float
    weight_decay: float
    jittered: Image | None = None
    mixed: Image | None = None
    adversarial: float = 0.0
    ncp: float = 0.0
    ncp_noise: float = 1.0
    noise: float | None = None

    @property
    def is_plain(self) -> bool:
        return not (self._has_variants or self.adversarial or self.noise)

    def split(self) -> tuple[Self, Self]:
        """Split into three quarters of the rows at random, and the others. With under four rows, both are all."""
        if len(self.x) < 4:
            return self, self
        order = torch.randperm(len(self.x), generator=self.generator)
        held, kept = (
            replace(self, x=self.x[rows], y=self.y[rows], minibatch=min(self.minibatch, len(rows)))
            for rows in order.tensor_split([len(order) // 4])
        )
        return kept, held

    def batches(self, members: int, among: Tensor | None = None) -> Tensor:
        """Draw batches, `[steps, members, minibatch]`.

        `among`, `[members, rows]`, gives each member rows of its own.
        """
        rows = shuffled_batches(len(self.x), self.steps, members, self.minibatch, self.generator)
        return self._varied(rows if among is None else among[torch.arange(members)[:, None], rows])

    def whole_batch(self) -> Tensor:
        """Return all rows as one batch, `[1, rows]`, on the device."""
        return self._varied(torch.arange(len(self.x))[None]).to(self.x.device)

    def examples(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Map a batch, `[members, points]`, to inputs, `[members, points, features]`, and answers of its shape."""
        rows = batch % len(self.x) if self._has_variants else batch
        inputs = embedding(rows, self.x)  # x[rows], by a quicker kernel
        if self.jittered:
            inputs = warped(inputs, self._jitters[batch // len(self.x)], self.jittered)
        return inputs, self.y[rows]

    def data_loss(self, raw: Tensor, answers: Tensor) -> Tensor:
        if self.noise:
            return (raw[..., 0] - answers).square().mean(1) / (2 * self.noise)
        return self.likelihood.losses(self.likelihood.link(raw), answers.expand(len(raw), -1))

    def losses(self, forward: Forward, batch: Tensor, data_loss: DataLoss | None = None) -> Tensor:
        """Return each member's mean loss over the points, `[members]`."""
        (inputs, answers), data_loss = self.examples(batch), data_loss or self.data_loss
        raw = forward(inputs.requires_grad_() if self.adversarial else inputs)
        total = data_loss(raw, answers)
        if self.adversarial:
            (slope,) = torch.autograd.grad(total.sum(), inputs, retain_graph=True)
            inputs = inputs.detach()
            total = (total + data_loss(forward(inputs + self._reach * slope.sign()), answers)) / 2
        if self.mixed:
            views = (forward(self._augmix(inputs, (batch // len(self.x) + view) % _VARIANTS)) for view in range(2))
            total = total + _CONSISTENCY * disagreement(torch.stack([raw, *views]), self.likelihood).mean(1)
        if self.ncp:
            total = total + self.ncp * self._contrast(forward, inputs, answers, batch)
        return total

    def loss(self, forward: Forward, batch: Tensor) -> Tensor:
        return self.losses(forward, batch).mean()

    def train(
        self,
        parameters: Sequence[Tensor],
        loss: Callable[..., Tensor],
        *plan: Tensor,
        replayable: bool = True,
        also_changed: Sequence[Tensor] = (),
    ) -> dict[str, float | str]:
        """Train as `trainer.train` does, and return the diagnostics."""
        rates, decay = one_cycle(self.rate, self.steps), self.weight_decay
        return self.checked(
            train(parameters, loss, plan, rates, decay, replayable=replayable, also_changed=also_changed)
        )

    def checked(self, last_loss: float) -> dict[str, float | str]:
        if not math.isfinite(last_loss):
            raise AcquireError(f"Training diverged. Try --set learning_rate={self.rate / 10:g}.")
        return {"steps": self.steps, "last_loss": last_loss}

    def trainable(self, tensor: Tensor) -> Tensor:
        return tensor.detach().to(self.x.device, copy=True).requires_grad_()

    def normal(self, *shape: int) -> Tensor:
        """Draw standard normal numbers on the CPU, so that every device gets the same."""
        return torch.randn(shape, generator=self.generator, dtype=torch.float32).to(self.x.device)

    def _contrast(self, forward: Forward, inputs: Tensor, answers: Tensor, batch: Tensor) -> Tensor:
        """Measure how far the prediction at noised inputs is from a wide prior (Hafner et al. 2018).

        For values, that prior has the answer as its mean, and deviation 1. The distance is Wasserstein's, as the
        paper's divergence is unbounded when a few members happen to agree.
        """
        noised = inputs[:1] + embedding(batch[:1] // len(self.x), self._input_noise)
        outputs = self.likelihood.link(forward(noised.expand(len(inputs), -1, -1)))
        if isinstance(self.likelihood, Categorical):
            return -outputs.log_softmax(-1).mean((1, 2))
        means, noise = outputs.unbind(-1)
        deviation = (means.var(0) + 1e-6 if len(means) > 1 else noise[0]).sqrt()
        return ((means.mean(0) - answers[0]).square() + (deviation - 1).square()).mean() / 2

    @property
    def _has_variants(self) -> bool:
        return bool(self.jittered or self.mixed or self.ncp)

    def _varied(self, rows: Tensor) -> Tensor:
        if not self._has_variants:
            return rows
        # Fill the caches now, as a CUDA graph cannot draw random numbers.
        if self.jittered:
            _ = self._jitters
        if self.mixed:
            _ = self._augmix
        if self.ncp:
            _ = self._input_noise
        return rows + len(self.x) * torch.randint(_VARIANTS, rows.shape, generator=self.generator)

    @cached_property
    def _jitters(self) -> Tensor:
        return random_jitters(_VARIANTS, self.generator).to(self.x.device)

    @cached_property
    def _augmix(self) -> AugMix:
        assert self.mixed
        return AugMix.random(_VARIANTS, self.mixed, self.x, self.generator)

    @cached_property
    def _input_noise(self) -> Tensor:
        return self.ncp_noise * self.normal(_VARIANTS, self.x.shape[1])

    @cached_property
    def _reach(self) -> Tensor:
        return self.adversarial * (self.x.amax(0) - self.x.amin(0)) * ~is_indicator(self.x)
