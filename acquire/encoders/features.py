"""Defines encoded rows, as models see them."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray


@runtime_checkable
class Features(Protocol):
    """A `[rows, features]` matrix that may be too big to hold. A float32 array will do."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: NDArray[np.int64], /) -> NDArray[np.float32]: ...


def evenly_spaced(features: Features, most: int) -> NDArray[np.float32]:
    """Take up to `most` rows from all over the matrix, `[rows, features]`."""
    return features[np.linspace(0, len(features) - 1, min(len(features), most)).astype(np.int64)]


@dataclass(frozen=True)
class InputLayout:
    """What a row's features stand for.

    A row is an `image` of (channels, height, width), or a table's features followed by `embeddings` this wide. `pool`
    has all the rows, labelled or not. `class_names`, `[classes, embedded]`, are the directions of the classes' names
    among the embeddings. `suggested`, `[rows]`, has the class that a machine gives each row of the pool, or -1.
    """

    image: tuple[int, int, int] | None = None
    embeddings: tuple[int, ...] = ()
    pool: Features | None = field(default=None, compare=False, repr=False)
    class_names: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    suggested: NDArray[np.int64] | None = field(default=None, compare=False, repr=False)

    @property
    def is_table(self) -> bool:
        """Whether each feature may mean something alone, as a column does."""
        return not self.image and not self.embeddings
