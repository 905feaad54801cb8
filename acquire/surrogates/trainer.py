"""The one optimiser loop: fused AdamW, replayed as a CUDA graph on a GPU."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

# The function that torch.optim.AdamW calls. The class would import the compiler: 1.5 s in each process.
from torch.optim.adamw import adamw

_STEPS_BEFORE_CAPTURE = 3


def shuffled_batches(rows: int, steps: int, members: int, size: int, generator: torch.Generator) -> Tensor:
    """Row numbers, `[steps, members, size]`. Each member goes through the rows in orders of its own."""
    epochs = math.ceil(steps * size / rows)
    orders = torch.empty(members * epochs, rows, dtype=torch.long)
    for order in orders:
        torch.randperm(rows, generator=generator, out=order)
    return orders.view(members, -1)[:, : steps * size].view(members, steps, size).transpose(0, 1).contiguous()


def one_cycle(peak: float, steps: int) -> Tensor:
    """Learning rates, `[steps]`: a linear rise over the first fifth, then a cosine fall."""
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
) -> float:
    """Update `parameters` in place, and return the last loss.

    Step `s` minimises `loss(*(part[s] for part in plan))` at `rates[s]`. All randomness is in the
    plan, so a step can be replayed, and every device sees the same batches. A loss with
    randomness or Python logic of its own is not `replayable`.
    """
    device = parameters[0].device
    schedule = [part.to(device) for part in (rates, *plan)]
    means = [torch.zeros_like(parameter) for parameter in parameters]
    squares = [torch.zeros_like(parameter) for parameter in parameters]
    counts = [torch.zeros((), dtype=torch.float32, device=device) for _ in parameters]

    def step(rate: Tensor, *inputs: Tensor) -> Tensor:
        value = loss(*inputs)
        # The fused kernel walks raw memory, so gradients must be laid out like their parameters.
        gradients = [g.contiguous() for g in torch.autograd.grad(value, parameters, materialize_grads=True)]
        adam_step(list(parameters), gradients, means, squares, counts, rate, weight_decay)
        return value.detach()

    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=True, deterministic=True), without_denormals():
        if replayable and uses_graph(device, len(rates)):
            return Replay(step, schedule).run(_STEPS_BEFORE_CAPTURE).item()
        return run_eagerly(step, schedule).item()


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
    """The moments of a dead unit decay into denormal numbers, on which a CPU is many times slower."""
    were_flushed = not torch.tensor(1e-40, dtype=torch.float32).mul(1).item()
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(were_flushed)


def uses_graph(device: torch.device, steps: int) -> bool:
    return device.type == "cuda" and steps > _STEPS_BEFORE_CAPTURE


def run_eagerly(step: Callable[..., Tensor], schedule: Sequence[Tensor]) -> Tensor:
    for inputs in zip(*schedule, strict=True):
        last_loss = step(*inputs)
    return last_loss


class Replay:
    """A step as a CUDA graph. Making it takes the schedule's first few steps for real, to warm the libraries up."""

    def __init__(self, step: Callable[..., Tensor], schedule: Sequence[Tensor]) -> None:
        self._device, self._steps = schedule[0].device, len(schedule[0])
        self._position = torch.zeros(1, dtype=torch.long, device=self._device)
        self._last_loss = torch.zeros((), device=self._device)

        def next_step() -> None:
            # The graph finds its own inputs, so a replay needs nothing from the host.
            self._last_loss.copy_(step(*(part.index_select(0, self._position)[0] for part in schedule)))
            self._position.add_(1)

        with torch.cuda.device(self._device):
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(_STEPS_BEFORE_CAPTURE):
                    next_step()
            torch.cuda.current_stream().wait_stream(side)
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=side):
                next_step()

    def run(self, first: int) -> Tensor:
        """From step `first` to the end."""
        with torch.cuda.device(self._device):
            self._position.fill_(first)
            for _ in range(first, self._steps):
                self._graph.replay()
            torch.cuda.synchronize()
        return self._last_loss
