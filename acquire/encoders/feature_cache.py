"""Caches a large table's features on disk, so that each new process need not encode it again."""

import hashlib
import json
from contextlib import suppress

import numpy as np
import safetensors.numpy
import torch

from acquire.data.files.write import whole_file, write_whole
from acquire.data.pools.pool import Pool
from acquire.encoders.embedding_cache import Cache
from acquire.encoders.encoder import Encoder
from acquire.encoders.features import Features
from acquire.encoders.select import version_of
from acquire.errors import AcquireError

# Raise this whenever the encoding changes.
_EDITION = 1
_LEAST_CELLS = 10**6
_POOLS_KEPT = 4


def encoded_pool(pool: Pool, cache: Cache, device: torch.device) -> tuple[Encoder, Features]:
    """Return what `Encoder.fit` does, from the cache if possible."""
    cells = len(pool) * (len(pool.schema.kinds) + 100 * len(pool.schema.embedded) + 2000 * len(pool.schema.molecules))
    if cache.folder is None or cells < _LEAST_CELLS or not all(part.digest for part in pool.parts):
        return Encoder.fit(pool, cache, device)
    parts = [(part.digest, part.spellings) for part in pool.parts]
    key = json.dumps([_EDITION, vars(pool.schema), parts, list(map(version_of, pool.schema.encoders.values()))])
    matrix = cache.folder / f"{hashlib.sha256(key.encode()).hexdigest()}.features.npy"
    with suppress(OSError, ValueError, KeyError, safetensors.SafetensorError):
        arrays = safetensors.numpy.load(matrix.with_suffix(".encoder").read_bytes())
        return Encoder.from_parts(json.loads(arrays.pop("json").tobytes()), arrays), np.load(matrix, mmap_mode="r")
    encoder, features = Encoder.fit(pool, cache, device)
    described, arrays = encoder.parts()
    with suppress(OSError, AcquireError):  # A cache that cannot be written costs only time.
        cache.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        newest_first = sorted(cache.folder.glob("*.features.npy"), key=lambda path: -path.stat().st_mtime)
        for old in newest_first[_POOLS_KEPT - 1 :]:
            with suppress(OSError):  # Windows keeps a file that is mapped.
                old.unlink()
                old.with_suffix(".encoder").unlink(missing_ok=True)
        with whole_file(matrix) as file:
            np.save(file, np.asarray(features))
        arrays["json"] = np.frombuffer(json.dumps(described).encode(), np.uint8)
        write_whole(matrix.with_suffix(".encoder"), safetensors.numpy.save({k: v.copy() for k, v in arrays.items()}))
    return encoder, features
