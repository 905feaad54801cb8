"""Captures a training step as a CUDA graph, checks it against plain steps, and replays it."""

import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from acquire.devices import Disagreement

FAST_PATH = "Training by a CUDA graph"
WARM_UP_STEPS = 3
# Of the distance that the steps moved. Some kernels add in any order, and AdamW magnifies a gradient near zero.
_TOLERANCE = 0.05
_STREAMS_IN_A_POOL = 32

_capturing = threading.Lock()  # torch allows one capture at a time.
_our_streams: set[torch.cuda.Stream] = set()
_idle_streams: dict[torch.device, list[torch.cuda.Stream]] = defaultdict(list)


class Replay:
    """A step as a CUDA graph, which takes its inputs from `schedule`: tensors of `[steps, ...]`.

    `state` is every tensor that a step changes. Making the graph leaves it as it was, unless that fails. The caller
    keeps `step` and its tensors alive, as the graph holds only their addresses.
    """

    def __init__(self, step: Callable[..., Tensor], schedule: Sequence[Tensor], state: Sequence[Tensor]) -> None:
        self._device, self._steps = schedule[0].device, len(schedule[0])
        self._position = torch.zeros(1, dtype=torch.long, device=self._device)
        self._last_loss = torch.zeros((), dtype=torch.float32, device=self._device)

        def next_step() -> None:
            # The graph finds its own inputs, so a replay needs nothing from the host.
            self._last_loss.copy_(step(*(part.index_select(0, self._position)[0] for part in schedule)))
            self._position.add_(1)

        start = copies_of(state)
        self._capture(next_step)
        expected = copies_of(state)
        set_to(state, start)
        self._replay(WARM_UP_STEPS)
        _compare(state, expected, start)
        set_to(state, start)

    def run(self) -> Tensor:
        """Take every step of the schedule, and return the last loss."""
        self._replay(self._steps)
        return self._last_loss

    def _capture(self, next_step: Callable[[], None]) -> None:
        """Take the first steps for real, which warms the libraries up, and capture the next without taking it."""
        with _capturing, torch.cuda.device(self._device):
            self._graph, stream = torch.cuda.CUDAGraph(), _own_stream(self._device)
            weakref.finalize(self, _release, self._graph, stream, self._device).atexit = False
            stream.wait_stream(torch.cuda.current_stream())
            try:
                # This also restores the caller's stream, which `torch.cuda.graph` does not after a failed capture.
                with torch.cuda.stream(stream):
                    for _ in range(WARM_UP_STEPS):
                        next_step()
                    # By default, a call to CUDA from any other thread would fail during the capture.
                    with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                        next_step()
            finally:
                torch.cuda.current_stream().wait_stream(stream)

    def _replay(self, steps: int) -> None:
        with torch.cuda.device(self._device):
            self._position.zero_()
            for _ in range(steps):
                self._graph.replay()
            torch.cuda.synchronize()


def copies_of(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor.detach().clone() for tensor in tensors]


@torch.no_grad()
def set_to(tensors: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for tensor, value in zip(tensors, values, strict=True):
        tensor.copy_(value)


@torch.no_grad()
def _compare(replayed: Sequence[Tensor], expected: Sequence[Tensor], start: Sequence[Tensor]) -> None:
    """Raise unless the replayed steps left each tensor where the plain ones did."""
    agree = [
        (ours - theirs).norm() <= _TOLERANCE * (first - theirs).norm()
        for ours, theirs, first in zip(replayed, expected, start, strict=True)
    ]
    if not torch.stack(agree).all():
        raise Disagreement(f"{WARM_UP_STEPS} replayed steps differ from plain ones")


def _own_stream(device: torch.device) -> torch.cuda.Stream:
    """Take a stream on which no live graph was captured.

    Destroying a graph frees the cuBLAS workspace of its stream, which any other graph of that stream would go on
    using (pytorch/pytorch#193402). torch deals streams in turn from a pool of 32 for each priority. Ours are of high
    priority, as other code's graphs mostly have the default.
    """
    if _idle_streams[device]:
        return _idle_streams[device].pop()
    for _ in range(_STREAMS_IN_A_POOL):
        if (stream := torch.cuda.Stream(priority=-1)) not in _our_streams:
            _our_streams.add(stream)
            return stream
    raise RuntimeError("every stream has a graph already")


def _release(graph: torch.cuda.CUDAGraph, stream: torch.cuda.Stream, device: torch.device) -> None:
    graph.reset()
    _idle_streams[device].append(stream)
