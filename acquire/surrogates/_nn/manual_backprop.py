"""Trains dense stacked networks with the gradients written out. At these sizes, autograd's overhead is most of a step.

All weights share one buffer, so AdamW is one call. On a GPU, buffers and graph are kept for the next fit.
"""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import embedding

from acquire.devices import fast_or_plain
from acquire.surrogates._nn import trainer
from acquire.surrogates._nn.cuda_graph import FAST_PATH, Replay
from acquire.surrogates._nn.layers import ACTIVATIONS, Activation, StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.likelihoods import Likelihood

_ATEN = torch.ops.aten


@dataclass(frozen=True)
class _Shapes:
    """The shapes of a network's `parameters`, and of the `inputs` that a fit copies in."""

    parameters: tuple[torch.Size, ...]
    inputs: tuple[tuple[tuple[int, ...], torch.dtype], ...]
    activation: Activation
    likelihood: Likelihood
    device: torch.device


class _TrainingBuffers:
    def __init__(self, shapes: _Shapes) -> None:
        self._shapes, sizes = shapes, [math.prod(shape) for shape in shapes.parameters]
        self._flat, self._slope, *self._moments = torch.zeros(4, sum(sizes), dtype=torch.float32, device=shapes.device)
        self._count = self._flat.new_zeros(())
        self.parameters, self._gradients = (
            [part.view(shape) for part, shape in zip(buffer.split(sizes), shapes.parameters, strict=True)]
            for buffer in (self._flat, self._slope)
        )
        self._inputs = [torch.zeros(shape, dtype=dtype, device=shapes.device) for shape, dtype in shapes.inputs]
        self._is_graph = trainer.uses_graph(shapes.device, len(self._inputs[-1]))
        self._replay: Replay | None = None
        self.lock = threading.Lock()

    def train(self, start: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        """Train from `start`. `inputs` are x, y, the masks' bank and the penalties, and then the schedule."""
        schedule, optimiser_state = self._inputs[4:], [*self._moments, self._count]

        def load() -> None:
            for ours, given in zip([*self.parameters, *self._inputs], [*start, *inputs], strict=True):
                ours[: len(given)] = given
            for state in optimiser_state:
                state.zero_()

        def by_graph() -> Tensor:
            load()
            self._replay = self._replay or Replay(self._step, schedule, [self._flat, *optimiser_state])
            return self._replay.run()

        def plainly() -> Tensor:
            load()
            return trainer.run_eagerly(self._step, schedule)

        if self._is_graph:
            fast_or_plain(FAST_PATH, self._shapes.device, by_graph, plainly)
        else:
            plainly()

    def _step(self, rate: Tensor, decay: Tensor, batch: Tensor, picked: Tensor) -> Tensor:
        (x, y, bank, penalties), layers = self._inputs[:4], len(self.parameters) // 2
        masks, activation = embedding(picked, bank) if len(bank) else None, self._shapes.activation
        seen, before = [embedding(batch, x)], []
        for layer in range(layers):
            units = torch.baddbmm(self.parameters[layers + layer], seen[-1], self.parameters[layer])
            if layer < layers - 1:
                before.append(units)  # Only gelu leaves this as it is. The others are undone from their outputs.
                units = ACTIVATIONS[activation](units)
                seen.append(units if masks is None else units * masks[layer])
        gradient = self._shapes.likelihood.gradients(units, y[batch]).div_(batch.numel())
        for layer in reversed(range(layers)):
            torch.bmm(seen[layer].mT, gradient, out=self._gradients[layer])
            torch.sum(gradient, 1, keepdim=True, out=self._gradients[layers + layer])
            if len(penalties):
                self._gradients[layer].addcmul_(self.parameters[layer], penalties, value=2 / len(batch))
            if layer:
                gradient = torch.bmm(gradient, self.parameters[layer].mT)
                gradient = _BACKWARD[activation](
                    gradient if masks is None else gradient.mul_(masks[layer - 1]), before[layer - 1]
                )
        # AdamW decays for free, but only by a number, which a graph would keep for the next fit.
        weights, fused = (self._flat.mul_(1 - rate * decay), 0) if self._is_graph else (self._flat, decay.item())
        trainer.adam_step([weights], [self._slope], self._moments[:1], self._moments[1:], [self._count], rate, fused)
        return rate


_BACKWARD: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "relu": lambda gradient, outputs: _ATEN.threshold_backward(gradient, outputs, 0),
    "tanh": _ATEN.tanh_backward,
    "gelu": _ATEN.gelu_backward,
}
_cached_buffers = lru_cache(maxsize=4)(_TrainingBuffers)


def has_manual_gradients(network: StackedNetwork, training_set: TrainingSet) -> bool:
    return training_set.is_plain and not network.convolutions


@torch.no_grad()
def train_dense(
    network: StackedNetwork,
    training_set: TrainingSet,
    batches: Tensor,
    masks: tuple[Tensor, Tensor] | None = None,
    penalties: Tensor | None = None,
) -> dict[str, float | str]:
    """Train as `TrainingSet.train` would. `masks` is a `mask_plan`, and `penalties`, `[members]`, are L2."""
    device, rates = training_set.x.device, trainer.one_cycle(training_set.rate, training_set.steps)
    bank, picks = masks or (rates[:0], batches[:, :0])
    strengths = rates[:0] if penalties is None else penalties[:, None, None]
    decays = torch.full_like(rates, training_set.weight_decay)
    inputs = [training_set.x, training_set.y, bank, strengths, rates, decays, batches, picks]
    # With room for more labels, the next round can use the same graph.
    room = 1 << max(len(training_set.x) - 1, 1023).bit_length() if device.type == "cuda" else len(training_set.x)
    sizes = [((room if place < 2 else len(t), *t.shape[1:]), t.dtype) for place, t in enumerate(inputs)]
    parameters = network.parameters()
    weight_shapes = tuple(parameter.shape for parameter in parameters)
    shapes = _Shapes(weight_shapes, tuple(sizes), network.activation, training_set.likelihood, device)
    buffers = (_cached_buffers if device.type == "cuda" else _TrainingBuffers)(shapes)
    with buffers.lock, trainer.without_denormals():
        buffers.train(parameters, inputs)
        for parameter, trained in zip(parameters, buffers.parameters, strict=True):
            parameter.copy_(trained)
    return training_set.checked(training_set.loss(network, batches[-1].to(device)).item())
