"""Reads pools that are arrays: a .npy or .npz file, an array, or a mapping with `x` and perhaps `y`."""

import mmap
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acquire.data.cells.text import Column, text_column
from acquire.data.files.checksum import file_checksum
from acquire.data.files.limits import check_archive, check_shape
from acquire.errors import InputError, listed
from acquire.notes import held_notes, note

ARRAY_FORMATS = (".npy", ".npz")
COPIED_UP_TO_BYTES = 64 * 2**20
_MAPPED_AT_ONCE, _ROWS_AT_ONCE = 2**27, 1024

Array = NDArray[Any]


@dataclass(frozen=True)
class ArrayFile:
    """A file that is too big to copy into a campaign. Its size and time save hashing it on each use."""

    path: str
    sha256: str
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(str(path.resolve()), file_checksum(path), path.stat().st_size, path.stat().st_mtime_ns)

    def open(self) -> Array:
        path = Path(self.path)
        if not path.is_file():
            raise InputError(
                f"{path}, which holds this campaign's rows, is gone. Put it back or, if it moved, "
                "give its new path to `acquire run` once, with the campaign's --name."
            )
        as_found = replace(self, size=path.stat().st_size, modified_ns=path.stat().st_mtime_ns)
        if as_found != self and self.of(path).sha256 != self.sha256:
            raise InputError(f"{path} has changed since it joined the campaign. Put the original back.")
        with held_notes(drop=True):
            return read_arrays(path)[0]


def read_arrays(source: Path | Mapping[str, ArrayLike] | ArrayLike) -> tuple[Array, Column | None]:
    """Return `x`, `[rows, ...]`, and the labels as text, if there are any."""
    name = array_name(source)
    try:
        if isinstance(source, Path):
            check_archive(source, source, source.stat().st_size)
        loaded = np.load(source, mmap_mode="r", allow_pickle=False) if isinstance(source, Path) else source
        parts = loaded if isinstance(loaded, Mapping) else {"x": loaded}
        x, y = (np.asarray(parts[key]) if key in parts else None for key in ("x", "y"))
        keys = list(parts)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it is damaged, or holds Python objects" if "pickle" in str(error).lower() else error
        raise InputError(f"{name} cannot be read as arrays ({cause}). Save numbers with numpy.save.") from None
    if x is None:
        raise InputError(f"{name} has no array 'x', only {listed(keys)}. Save it as numpy.savez(file, x=..., y=...).")
    if x.dtype.kind not in "biuf" or x.ndim == 0 or x.size == 0:
        raise InputError(f"{name} holds {x.dtype} of shape {x.shape}. It needs numbers, with at least one row.")
    check_shape(name, len(x))
    if y is not None and y.shape not in ((len(x),), (len(x), 1)):
        raise InputError(f"{name} has x of shape {x.shape} and y of shape {y.shape}. Give y one value for each row.")
    if others := [key for key in keys if key not in ("x", "y")]:
        note(f"{name}: only x and y are read, not {listed(others)}.")
    return x, None if y is None else text_column(y.ravel())


def array_name(source: object) -> str:
    return str(source) if isinstance(source, Path) else "the array"


def flat_rows(array: Array, rows: NDArray[np.int64]) -> Array:
    """Return these rows as `[rows, values]`, with NaN for an infinite value."""
    mapping = getattr(array.base, "_mmap", None) if array.nbytes > _MAPPED_AT_ONCE else None
    blocks = []
    for start in range(0, max(len(rows), 1), _ROWS_AT_ONCE):
        blocks.append(array[rows[start : start + _ROWS_AT_ONCE]])
        if mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)  # Or the whole file would come to count as our memory.
    values = np.asarray(blocks[0] if len(blocks) == 1 else np.concatenate(blocks)).reshape(len(rows), array[0].size)
    if values.dtype.kind == "f" and (is_infinite := np.isinf(values)).any():
        values[is_infinite] = np.nan
    return values
