"""Turns a campaign's class names and suggestions into what a surrogate can start from."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from acquire.data.cells.text import text_column
from acquire.data.pools.pool import Part, Pool
from acquire.encoders.embedding_cache import Cache, Vectors
from acquire.encoders.encoder import Encoder
from acquire.encoders.features import evenly_spaced
from acquire.encoders.words import WithWords
from acquire.loops.labelling.snapshot import Snapshot


def name_directions(
    snapshot: Snapshot, classes: Sequence[str], encoder: Encoder, cache: Cache, device: torch.device
) -> Vectors:
    """Say how each class's name and description differ from the others', as `[classes, embedded features]`.

    That is 0 among an image's features, and for a name of which the encoder knows no word.
    """
    texts, blocks = _texts(snapshot, classes), []
    for embedding in encoder.embeddings:
        assert embedding.centre is not None
        block = np.zeros((len(texts), len(embedding.centre)), np.float32)
        if embedding.kind == "text":
            names = Pool(snapshot.pool.schema, [Part({embedding.column: text_column(texts)})])
            vectors = embedding.vectors(names, cache, device)
            is_known = vectors.any(1)
            # Names differ from rows in style, so they are compared with each other where there are several.
            origin = vectors[is_known].mean(0) if is_known.sum() > 1 else embedding.centre
            block[is_known] = vectors[is_known] - origin
        blocks.append(block)
    return np.concatenate(blocks, axis=1)


def name_rows(
    snapshot: Snapshot, classes: Sequence[str], encoded: WithWords, encoder: Encoder, cache: Cache, device: torch.device
) -> WithWords:
    """Encode each class's name and description as a row with that text, which is average in all else."""
    assert encoder.vocabulary
    texts = text_column(_texts(snapshot, classes))
    names = Pool(snapshot.pool.schema, [Part(dict.fromkeys(encoder.vocabulary.columns, texts))])
    dense = evenly_spaced(encoded, 500).mean(0, keepdims=True).repeat(len(classes), 0)
    start = dense.shape[1] - sum(encoder.layout.embeddings)
    for embedding, width in zip(encoder.embeddings, encoder.layout.embeddings, strict=True):
        if embedding.kind == "text":
            dense[:, start : start + width] = embedding.scaled(embedding.vectors(names, cache, device))
        start += width
    return WithWords(dense, encoder.vocabulary(names, Cache()))


def class_numbers(labels: Sequence[str | None], classes: Sequence[str]) -> NDArray[np.int64]:
    """Each label's place among the `classes`, or -1."""
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(classes)}
    return np.array([numbers.get(label, -1) for label in labels], dtype=np.int64)


def _texts(snapshot: Snapshot, classes: Sequence[str]) -> list[str]:
    descriptions = snapshot.settings.descriptions or {}
    return [": ".join(filter(None, [_as_words(name), descriptions.get(name)])) for name in classes]


def _as_words(name: str) -> str:
    """Split `lost_card` and `LostCard` into their words."""
    return re.sub(r"_+|(?<=[a-z])(?=[A-Z])", " ", name).strip()
