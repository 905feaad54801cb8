"""Encoders that need no download: TF-IDF with SVD for texts, and small pictures for images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from acquire.data.images import ImageFile
from acquire.errors import InputError
from acquire.models.embedding.cache import Arrays, Vectors

PICTURE_SIDE = 32
_MOST_TERMS = 20_000
_DIMENSIONS = 256
_LONGEST_TEXT = 5000


def fit_tfidf(texts: Sequence[str]) -> Arrays:
    """`terms` as the bytes of their lines, their `idf`, and `components`, `[terms, dimensions]`."""
    from sklearn.utils.extmath import randomized_svd

    if not any(texts):
        raise InputError("A --text column is empty. Name one that holds the texts.")
    counter = _counter(max_features=_MOST_TERMS)
    matrix = counter.fit_transform([text[:_LONGEST_TEXT] for text in texts])
    _, _, components = randomized_svd(matrix, min(_DIMENSIONS, *matrix.shape), n_iter=3, random_state=0)
    terms = np.frombuffer("\n".join(counter.get_feature_names_out()).encode(), np.uint8)
    return {"terms": terms, "idf": counter.idf_, "components": np.ascontiguousarray(components.T, np.float32)}


def tfidf_vectors(fitted: Arrays, texts: Sequence[str]) -> Vectors:
    counter = _counter(vocabulary=fitted["terms"].tobytes().decode().split("\n"))
    counter.idf_ = fitted["idf"]
    vectors = counter.transform([text[:_LONGEST_TEXT] for text in texts]) @ fitted["components"]
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6), np.float32)


def pictures(files: Sequence[ImageFile]) -> Vectors:
    """`[files, 3 * side * side]`, channel by channel, from 0 to 1."""
    small = np.stack([np.asarray(file.open().resize((PICTURE_SIDE, PICTURE_SIDE))) for file in files])
    return small.transpose(0, 3, 1, 2).reshape(len(files), -1).astype(np.float32) / np.float32(255)


def _counter(**options: Any) -> Any:
    """Runs of letters serve in any script, and survive typing errors."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32, **options)
