"""The streams and graphs of the pretend GPU, after torch's `cuda/graphs.py`, `CUDAGraph.cpp` and `CUDAStream.cpp`.

- A capture changes nothing, and a replay repeats its kernels on the same memory, with the same Python numbers.
- Nothing may wait for the host or copy from it during a capture. One that failed leaves its stream the current one.
- Streams are dealt in turn from a pool of 32 for each priority.
- Destroying a graph frees its stream's cuBLAS workspace, so another graph of that stream cannot be replayed.
"""

import weakref
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

_WAITS_FOR_THE_HOST = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "_linalg_check_errors"}


def leaves(nested):
    """The tensors in nested lists and tuples."""
    found = []
    for part in nested if isinstance(nested, (list, tuple)) else [nested]:
        if isinstance(part, Tensor):
            found.append(part)
        elif isinstance(part, (list, tuple)):
            found += leaves(part)
    return found


class Kernels(TorchDispatchMode):
    """Sees each kernel, those of a backward pass too."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Or torch imports its compiler, which takes seconds.


@dataclass(frozen=True)
class Stream:
    priority: int
    number: int

    def wait_stream(self, other):
        pass

    def wait_event(self, event):
        pass


class Graph(Kernels):
    def __init__(self, cuda):
        super().__init__()
        self._cuda, self._kernels, self._overwritten, self.stream = cuda, [], [], None

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        name, kwargs = kernel.__name__.partition(".")[0], kwargs or {}
        by_mask = name.startswith("index") and any(index.dtype == torch.bool for index in leaves(args[1:2]))
        if name in _WAITS_FOR_THE_HOST or by_mask:
            self._cuda.refuse_if_capturing(name)
        for place, parameter in enumerate(kernel._schema.arguments):
            if parameter.alias_info and parameter.alias_info.is_write:
                written = args[place] if place < len(args) else kwargs.get(parameter.name)
                self._overwritten += [(tensor, tensor.clone()) for tensor in leaves(written)]
        result = kernel(*args, **kwargs)
        if not kernel.is_view:
            self._kernels.append((kernel, args, kwargs, leaves(result)))
        return result

    def end_capture(self):
        with torch._C.DisableTorchFunction():
            for tensor, value in reversed(self._overwritten):
                tensor.data.copy_(value)
        self._workspace = self._cuda.workspaces[self.stream]
        self._destroy = weakref.finalize(self, self._cuda.workspaces.update, [self.stream])

    def reset(self):
        if self.stream:
            self._destroy()

    def replay(self):
        if self._workspace != self._cuda.workspaces[self.stream]:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        self._cuda.replays += 1
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for kernel, args, kwargs, results in self._kernels:
                for kept, new in zip(results, leaves(kernel(*args, **kwargs)), strict=True):
                    if kept.data_ptr() != new.data_ptr():
                        kept.data.copy_(new)


class Cuda:
    """What `torch.cuda` keeps. `workspaces` counts how often each stream's has been freed."""

    def __init__(self):
        self.default = self.current = Stream(0, -1)
        self.dealt, self.workspaces = Counter(), Counter()
        self.is_capturing, self.is_invalidated, self.replays, self.free_bytes = False, False, 0, 2**33

    def refuse_if_capturing(self, what):
        if self.is_capturing:
            self.is_invalidated = True
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({what})")

    def new_stream(self, device=None, priority=0):
        self.dealt[priority] += 1
        return Stream(priority, self.dealt[priority] % 32)

    @contextmanager
    def stream(self, stream):
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    @contextmanager
    def graph(self, graph, stream, capture_error_mode="global"):
        before, self.current = self.current, stream
        graph.stream, self.is_capturing, self.is_invalidated = stream, True, False
        try:
            with graph:
                yield
        finally:
            self.is_capturing = False
            graph.end_capture()
            if not self.is_invalidated:
                self.current = before

    def functions(self):
        """The stand-ins for those of `torch.cuda`."""
        event = SimpleNamespace(synchronize=lambda: None, record=lambda stream: None)
        card = SimpleNamespace(name="Pretend GPU", major=9, minor=0, total_memory=2**33)
        return {
            "is_available": lambda: True,
            "device_count": lambda: 1,
            "current_device": lambda: 0,
            "get_device_properties": lambda device: card,
            "mem_get_info": lambda device: (self.free_bytes, card.total_memory),
            "device": lambda device: nullcontext(),
            "Stream": self.new_stream,
            "stream": self.stream,
            "current_stream": lambda device=None: self.current,
            "Event": lambda: event,
            "CUDAGraph": lambda: Graph(self),
            "graph": self.graph,
            "is_current_stream_capturing": lambda: self.is_capturing,
            "synchronize": lambda device=None: self.refuse_if_capturing("synchronize"),
            "manual_seed": lambda seed: None,
            "get_rng_state": lambda device: None,
            "set_rng_state": lambda state, device: None,
        }
