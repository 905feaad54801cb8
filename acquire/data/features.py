"""Encoded rows, as models see them."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Features(Protocol):
    """A `[rows, features]` matrix that may be too big to hold. A float32 array will do."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: NDArray[np.int64], /) -> NDArray[np.float32]: ...
