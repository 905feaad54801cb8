"""Runs the one optimiser loop: fused AdamW, replayed as a CUDA graph on a GPU."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

# The function that torch.optim.AdamW calls. The class would import the compiler: 1.5 s in each process.
from torch.optim.adamw import adamw

from acquire.devices import fast_or_plain
from acquire.surrogates._nn.cuda_graph import FAST_PATH, WARM_UP_STEPS, Replay, copies_of, set_to


def shuffled_batches(rows: int, steps: int, members: int, size: int, generator: torch.Generator) -> Tensor:
    """Draw row numbers, `[steps, members, size]`. Each member goes through the rows in orders of its own."""
    epochs = math.ceil(steps * size / rows)
    orders = torch.empty(members * epochs, rows, dtype=torch.long)
    for order in orders:
        torch.randperm(rows, generator=generator, out=order)
    return orders.view(members, -1)[:, : steps * size].view(members, steps, size).transpose(0, 1).contiguous()


def one_cycle(peak: float, steps: int) -> Tensor:
    """Return learning rates, `[steps]`: a linear rise over the first fifth, then a cosine fall."""
    progress = (torch.arange(steps, dtype=torch.float32) + 0.5) / steps
    return peak * torch.where(progress < 0.2, progress / 0.2, (1 + torch.cos((progress - 0.2) / 0.8 * math.pi)) / 2)


def train(
    parameters: Sequence[Tensor],
    loss: Callable[..., Tensor],
    plan: Sequence[Tensor],
    rates: Tensor,
    weight_decay: float,
    *,
    replayable: bool = True,
    also_changed: Sequence[Tensor] = (),
) -> float:
    """Update `parameters` in place, and return the last loss.

    Step `s` minimises `loss(*(part[s] for part in plan))` at `rates[s]`. All randomness is in the
    plan, so a step can be replayed, and every device sees the same batches. A loss with
    randomness or Python logic of its own is not `replayable`. One that is must list the
    tensors that it changes in `also_changed`, as a graph's first steps are taken again.
    """
    device = parameters[0].device
    schedule = [part.to(device) for part in (rates, *plan)]
    means = [torch.zeros_like(parameter) for parameter in parameters]
    squares = [torch.zeros_like(parameter) for parameter in parameters]
    counts = [torch.zeros((), dtype=torch.float32, device=device) for _ in parameters]

    def step(rate: Tensor, *inputs: Tensor) -> Tensor:
        value = loss(*inputs)
        gradients = list(
            map(_laid_out_like, parameters, torch.autograd.grad(value, parameters, materialize_grads=True))
        )
        adam_step(list(parameters), gradients, means, squares, counts, rate, weight_decay)
        return value.detach()

    with torch.enable_grad(), deterministic_cudnn(), without_denormals():
        if not (replayable and uses_graph(device, len(rates))):
            return run_eagerly(step, schedule).item()
        state = [*parameters, *means, *squares, *counts, *also_changed]
        start = copies_of(state)

        def plainly() -> Tensor:
            set_to(state, start)
            return run_eagerly(step, schedule)

        return fast_or_plain(FAST_PATH, device, lambda: Replay(step, schedule, state).run(), plainly).item()


def _laid_out_like(parameter: Tensor, gradient: Tensor) -> Tensor:
    """The fused kernel walks raw memory, so a gradient needs its parameter's strides, which may be channels last."""
    return gradient if gradient.stride() == parameter.stride() else torch.empty_like(parameter).copy_(gradient)


@contextmanager
def deterministic_cudnn() -> Iterator[None]:
    """Set only these flags. `cudnn.flags` reads `allow_tf32` too, which raises once `fp32_precision` is set."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


@torch.no_grad()
def adam_step(
    parameters: list[Tensor],
    gradients: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    counts: list[Tensor],
    rate: Tensor,
    weight_decay: float,
) -> None:
    adamw(
        parameters, gradients, means, squares, [], counts,
        fused=True, capturable=rate.is_cuda, amsgrad=False, maximize=False,
        lr=rate, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=weight_decay,
    )  # fmt: skip


@contextmanager
def without_denormals() -> Iterator[None]:
    """Flush denormal numbers to zero. A dead unit's moments decay into them, and they slow a CPU many times over."""
    were_flushed = not torch.tensor(1e-40, dtype=torch.float32).mul(1).item()
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(were_flushed)


def uses_graph(device: torch.device, steps: int) -> bool:
    return device.type == "cuda" and steps > WARM_UP_STEPS


def run_eagerly(step: Callable[..., Tensor], schedule: Sequence[Tensor]) -> Tensor:
    for inputs in zip(*schedule, strict=True):
        last_loss = step(*inputs)
    return last_loss
