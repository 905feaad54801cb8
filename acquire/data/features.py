"""Encoded rows, as models see them."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray


@runtime_checkable
class Features(Protocol):
    """A `[rows, features]` matrix that may be too big to hold. A float32 array will do."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: NDArray[np.int64], /) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class InputLayout:
    """A row is an `image` of (channels, height, width), or a table's features followed by `embeddings` this wide.

    `pool` has all the rows, labelled or not.
    """

    image: tuple[int, int, int] | None = None
    embeddings: tuple[int, ...] = ()
    pool: Features | None = field(default=None, compare=False, repr=False)
