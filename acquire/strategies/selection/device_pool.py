"""Brings a pool's rows to the device, a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acquire.encoders.features import Features
from acquire.strategies.base import RowNumbers

_SHARE_OF_GPU = 0.25


@dataclass(frozen=True)
class Resident:
    """Features that have a copy on a GPU."""

    features: NDArray[np.float32]
    copy: Tensor

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: RowNumbers, /) -> NDArray[np.float32]:
        return self.features[rows]


def kept_on(device: torch.device, features: Features) -> Features:
    """Keep a pool that is scored round after round on the GPU, if that has room to spare."""
    if device.type != "cuda" or not isinstance(features, np.ndarray):
        return features
    if features.nbytes > _SHARE_OF_GPU * torch.cuda.mem_get_info(device)[0]:
        return features
    return Resident(features, torch.tensor(features, device=device))


def blocks(features: Features, rows: RowNumbers, device: torch.device, size: int) -> Iterator[Tensor]:
    starts = range(0, len(rows), size)
    if isinstance(features, Resident) and device.type == "cuda":
        numbers = torch.from_numpy(np.ascontiguousarray(rows)).to(features.copy.device)
        yield from (features.copy.index_select(0, numbers[start : start + size]).to(device) for start in starts)
    elif device.type == "cuda" and len(starts) > 1:
        yield from _overlapped(features, rows, device, size)
    else:
        yield from (torch.from_numpy(features[rows[start : start + size]]).to(device) for start in starts)


def _overlapped(features: Features, rows: RowNumbers, device: torch.device, size: int) -> Iterator[Tensor]:
    """Through two pinned buffers: one is filled and copied while the GPU works on the other's rows."""
    buffers = torch.empty(2, size, features[rows[:1]].shape[1], dtype=torch.float32, pin_memory=True)
    copying, working, copied = (
        torch.cuda.Stream(device),
        torch.cuda.current_stream(device),
        [torch.cuda.Event() for _ in buffers],
    )
    for turn, start in enumerate(range(0, len(rows), size)):
        some = rows[start : start + size]
        buffer, event = buffers[turn % 2, : len(some)], copied[turn % 2]
        event.synchronize()
        if isinstance(features, np.ndarray) and features.flags.writeable:  # torch gathers on every core.
            torch.index_select(torch.from_numpy(features), 0, torch.from_numpy(some), out=buffer)
        else:
            buffer.numpy()[:] = features[some]
        with torch.cuda.stream(copying):
            block = buffer.to(device, non_blocking=True)
        event.record(copying)
        working.wait_event(event)
        block.record_stream(working)
        yield block
