"""BALD of an ensemble of two-layer ReLU networks as one Triton kernel. No activation leaves the chip."""

from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.functional import pad

from acquire.surrogates._nn.layers import StackedNetwork

_ROWS, _SLICE = 128, 64


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(
    x: tl.tensor, first: tl.tensor, second: tl.tensor, last: tl.tensor, biases: tl.tensor, scores: tl.tensor,
    count: tl.tensor, MEMBERS: tl.constexpr, FEATURES: tl.constexpr, WIDTH: tl.constexpr, CLASSES: tl.constexpr,
    ROWS: tl.constexpr, SLICE: tl.constexpr,
) -> None:  # fmt: skip
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    inputs = x + tl.minimum(rows, count - 1).to(tl.int64)[:, None] * FEATURES
    units, some, classes = tl.arange(0, WIDTH), tl.arange(0, SLICE), tl.arange(0, CLASSES)
    mixture, entropies = tl.zeros((ROWS, CLASSES), tl.float32), tl.zeros((ROWS, CLASSES), tl.float32)
    for member in range(MEMBERS):
        bias = biases + member * (2 * WIDTH + CLASSES)
        sums = tl.zeros((ROWS, WIDTH), tl.float32)
        for start in range(0, FEATURES, SLICE):
            weights = tl.load(first + (member * FEATURES + start + some)[:, None] * WIDTH + units[None, :])
            sums = tl.dot(tl.load(inputs + (start + some)[None, :]), weights, sums)
        hidden = tl.maximum(sums + tl.load(bias + units)[None, :], 0).to(tl.float16)
        logits = tl.zeros((ROWS, CLASSES), tl.float32) + tl.load(bias + 2 * WIDTH + classes)[None, :]
        # Each slice of the second layer goes straight into the logits.
        for start in range(0, WIDTH, SLICE):
            middle = tl.load(second + (member * WIDTH + units)[:, None] * WIDTH + (start + some)[None, :])
            part = tl.maximum(tl.dot(hidden, middle) + tl.load(bias + WIDTH + start + some)[None, :], 0)
            head = tl.load(last + (member * WIDTH + start + some)[:, None] * CLASSES + classes[None, :])
            logits = tl.dot(part.to(tl.float16), head, logits)
        logs = logits - tl.max(logits, 1)[:, None]
        logs = logs - tl.log(tl.sum(tl.exp(logs), 1))[:, None]
        mixture += tl.exp(logs) / MEMBERS
        entropies -= tl.exp(logs) * logs / MEMBERS
    information = tl.sum(-mixture * tl.log(tl.maximum(mixture, 1e-30)) - entropies, 1)
    tl.store(scores + rows, tl.maximum(information, 0), rows < count)


def fused(network: StackedNetwork) -> Callable[[Tensor], Tensor] | None:
    """Make the fused BALD score, from `[points, features]` to `[points]`. None for a network of another shape."""
    if len(network.weights) != 3 or network.image or network.activation != "relu":
        return None
    (_, features, width), (members, _, classes) = network.weights[0].shape, network.weights[2].shape
    if width not in (64, 128, 256) or classes > 32 or len(network.weights[0]) != members:
        return None
    more_features, more_classes = -features % _SLICE, -classes % 16
    first, second, last = network.weights
    weights = [
        w.half().contiguous() for w in (pad(first, (0, 0, 0, more_features)), second, pad(last, (0, more_classes)))
    ]
    biases = pad(torch.cat(list(network.biases), 2), (0, more_classes), value=-1e4).contiguous()

    def score(x: Tensor) -> Tensor:
        scores, x = (
            x.new_empty(len(x), dtype=torch.float32),
            (pad(x, (0, more_features)) if more_features else x).half(),
        )
        sizes = x.shape[1], width, classes + more_classes, _ROWS, _SLICE
        with torch.cuda.device_of(x):
            _kernel[(triton.cdiv(len(x), _ROWS),)](
                x.contiguous(), *weights, biases, scores, len(x), members, *sizes, num_warps=8
            )
        return scores

    return score
