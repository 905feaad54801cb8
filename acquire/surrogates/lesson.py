"""One fit's labels and training options. Every network surrogate takes its batches and its loss from here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding

from acquire.errors import AcquireError
from acquire.surrogates.augmenting import random_jitters, warped
from acquire.surrogates.layers import Image
from acquire.surrogates.likelihoods import Likelihood
from acquire.surrogates.trainer import one_cycle, shuffled_batches, train

Forward = Callable[[Tensor], Tensor]
"""From `[members, points, features]` to a last layer, `[members, points, outputs]`."""

_VARIANTS = 4096


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """`x` is `[rows, features]` and `y` `[rows]`. With `jittered`, the rows are images of that shape.

    A batch's entries name a row and a variant of it, as `row + rows * variant`.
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

    def batches(self, members: int) -> Tensor:
        """`[steps, members, minibatch]`."""
        rows = shuffled_batches(len(self.x), self.steps, members, self.minibatch, self.generator)
        if not self.jittered:
            return rows
        _ = self._jitters  # Drawn now, as a CUDA graph cannot.
        return rows + len(self.x) * torch.randint(_VARIANTS, rows.shape, generator=self.generator)

    def examples(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """`[members, points]` to inputs, `[members, points, features]`, and answers, `[members, points]`."""
        if not self.jittered:
            return embedding(batch, self.x), self.y[batch]  # x[batch], by a quicker kernel
        rows = batch % len(self.x)
        return warped(embedding(rows, self.x), self._jitters[batch // len(self.x)], self.jittered), self.y[rows]

    def loss(self, forward: Forward, batch: Tensor) -> Tensor:
        """The mean over members and points."""
        inputs, answers = self.examples(batch)
        return self.likelihood.loss(self.likelihood.link(forward(inputs)), answers)

    def train(
        self, parameters: Sequence[Tensor], loss: Callable[..., Tensor], *plan: Tensor, replayable: bool = True
    ) -> dict[str, float | str]:
        """As `trainer.train`. Returns the diagnostics."""
        last = train(parameters, loss, plan, one_cycle(self.rate, self.steps), self.weight_decay, replayable=replayable)
        if not math.isfinite(last):
            raise AcquireError(f"Training diverged. Try --set learning_rate={self.rate / 10:g}.")
        return {"steps": self.steps, "last_loss": last}

    def trainable(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.x.device, copy=True).requires_grad_()

    @cached_property
    def _jitters(self) -> Tensor:
        return random_jitters(_VARIANTS, self.generator).to(self.x.device)
