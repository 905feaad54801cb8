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

from acquire.surrogates import trainer
from acquire.surrogates.layers import ACTIVATIONS, Activation, StackedNetwork
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.likelihoods import Likelihood

_ATEN = torch.ops.aten


@dataclass(frozen=True)
class _Shapes:
    """Of a network's `parameters`, and of the `inputs` that a fit copies in."""

    parameters: tuple[torch.Size, ...]
    inputs: tuple[tuple[tuple[int, ...], torch.dtype], ...]
    activation: Activation
    likelihood: Likelihood
    device: torch.device


class _Workbench:
    def __init__(self, shapes: _Shapes) -> None:
        self._shapes, sizes = shapes, [math.prod(shape) for shape in shapes.parameters]
        self._flat, self._slope, *self._moments = torch.zeros(4, sum(sizes), dtype=torch.float32, device=shapes.device)
        self._count = self._flat.new_zeros(())
        self.parameters, self._slopes = (
            [part.view(shape) for part, shape in zip(buffer.split(sizes), shapes.parameters, strict=True)]
            for buffer in (self._flat, self._slope)
        )
        self._inputs = [torch.zeros(shape, dtype=dtype, device=shapes.device) for shape, dtype in shapes.inputs]
        self._is_graph = trainer.uses_graph(shapes.device, len(self._inputs[-1]))
        self._replay: trainer.Replay | None = None
        self.lock = threading.Lock()

    def train(self, start: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        """`inputs` are x, y, the masks' bank and the penalties, and then the schedule."""
        schedule = self._inputs[4:]
        if self._is_graph and self._replay is None:
            self._replay = trainer.Replay(self._step, schedule)
        for ours, given in zip([*self.parameters, *self._inputs], [*start, *inputs], strict=True):
            ours[: len(given)] = given
        for state in (*self._moments, self._count):
            state.zero_()
        if self._replay:
            self._replay.run(0)
        else:
            trainer.run_eagerly(self._step, schedule)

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
        slope = self._shapes.likelihood.slopes(units, y[batch]).div_(batch.numel())
        for layer in reversed(range(layers)):
            torch.bmm(seen[layer].mT, slope, out=self._slopes[layer])
            torch.sum(slope, 1, keepdim=True, out=self._slopes[layers + layer])
            if len(penalties):
                self._slopes[layer].addcmul_(self.parameters[layer], penalties, value=2 / len(batch))
            if layer:
                slope = torch.bmm(slope, self.parameters[layer].mT)
                slope = _BACKWARD[activation](
                    slope if masks is None else slope.mul_(masks[layer - 1]), before[layer - 1]
                )
        # AdamW decays for free, but only by a number, which a graph would keep for the next fit.
        weights, fused = (self._flat.mul_(1 - rate * decay), 0) if self._is_graph else (self._flat, decay.item())
        trainer.adam_step([weights], [self._slope], self._moments[:1], self._moments[1:], [self._count], rate, fused)
        return rate


_BACKWARD: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "relu": lambda slope, outputs: _ATEN.threshold_backward(slope, outputs, 0),
    "tanh": _ATEN.tanh_backward,
    "gelu": _ATEN.gelu_backward,
}
_kept_workbench = lru_cache(maxsize=4)(_Workbench)


def is_written_out(network: StackedNetwork, lesson: Lesson) -> bool:
    return lesson.is_plain and not network.convolutions


@torch.no_grad()
def train_dense(
    network: StackedNetwork,
    lesson: Lesson,
    batches: Tensor,
    masks: tuple[Tensor, Tensor] | None = None,
    penalties: Tensor | None = None,
) -> dict[str, float | str]:
    """As `Lesson.train` would. `masks` is a `mask_plan`, and `penalties`, `[members]`, are L2."""
    device, rates = lesson.x.device, trainer.one_cycle(lesson.rate, lesson.steps)
    bank, picks = masks or (rates[:0], batches[:, :0])
    strengths = rates[:0] if penalties is None else penalties[:, None, None]
    inputs = [lesson.x, lesson.y, bank, strengths, rates, torch.full_like(rates, lesson.weight_decay), batches, picks]
    # With room for more labels, the next round can use the same graph.
    room = 1 << max(len(lesson.x) - 1, 1023).bit_length() if device.type == "cuda" else len(lesson.x)
    sizes = [((room if place < 2 else len(t), *t.shape[1:]), t.dtype) for place, t in enumerate(inputs)]
    parameters = network.parameters()
    shapes = _Shapes(tuple(p.shape for p in parameters), tuple(sizes), network.activation, lesson.likelihood, device)
    bench = (_kept_workbench if device.type == "cuda" else _Workbench)(shapes)
    with bench.lock, trainer.without_denormals():
        bench.train(parameters, inputs)
        for parameter, trained in zip(parameters, bench.parameters, strict=True):
            parameter.copy_(trained)
    return lesson.checked(lesson.loss(network, batches[-1].to(device)).item())
