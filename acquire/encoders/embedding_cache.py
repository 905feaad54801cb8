"""Caches embeddings on disk by content. Chunks are written whole, so an interrupted run loses only the last."""

import hashlib
import io
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from acquire.data.files.write import write_whole
from acquire.errors import AcquireError
from acquire.progress import progress_bar

Item = TypeVar("Item")
Arrays = Mapping[str, NDArray[Any]]
Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Cache:
    """A folder of computed arrays. With no `folder`, nothing is kept."""

    folder: Path | None = None

    @classmethod
    def of_user(cls, *, only_if_named: bool = False) -> Self:
        named = os.environ.get("ACQUIRE_CACHE")
        return cls(Path(named).expanduser() if named else None if only_if_named else user_cache_path("acquire"))

    def arrays(self, key: object, compute: Callable[[], Arrays]) -> Arrays:
        if self.folder is None:
            return compute()
        path = self.folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()}.npz"
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path, allow_pickle=False) as stored:
            return dict(stored)
        arrays, buffer = compute(), io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        with suppress(OSError, AcquireError):  # A cache that cannot be written costs only time.
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            write_whole(path, buffer.getvalue())
        return arrays

    def embedded(
        self, title: str, model: str, items: Sequence[Item], embed: Callable[[Sequence[Item]], Vectors], chunk: int
    ) -> Vectors:
        """Embed the items a chunk at a time, as `[items, width]`.

        An item is a text, or has a `sha256`. `model` changes whenever `embed` does.
        """
        chunks = []
        with progress_bar(title, len(items)) as update:
            for start in range(0, len(items), chunk):
                some = items[start : start + chunk]
                key = [model, [getattr(item, "sha256", item) for item in some]]
                chunks.append(self.arrays(key, lambda some=some: {"vectors": embed(some)})["vectors"])  # type: ignore[misc]
                update(advance=len(some))
        return np.concatenate(chunks)
