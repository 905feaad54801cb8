"""Encodes with no download: texts by TF-IDF with SVD, and images as small pictures."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL.Image import Image

from acquire.encoders.embedding_cache import Arrays, Vectors
from acquire.errors import InputError

PICTURE_SIDE = 32
_MOST_TERMS = 20_000
_DIMENSIONS = 256
_LONGEST_TEXT = 5000


def fit_tfidf(texts: Sequence[str]) -> Arrays:
    """Return `terms` as the bytes of their lines, their `idf`, and `components`, `[terms, dimensions]`."""
    from sklearn.utils.extmath import randomized_svd

    if not any(texts):
        raise InputError("A --text column is empty. Name one that holds the texts.")
    vectoriser = _vectoriser(max_features=_MOST_TERMS)
    matrix = vectoriser.fit_transform([text[:_LONGEST_TEXT] for text in texts])
    _, _, components = randomized_svd(matrix, min(_DIMENSIONS, *matrix.shape), n_iter=3, random_state=0)
    terms = np.frombuffer("\n".join(vectoriser.get_feature_names_out()).encode(), np.uint8)
    return {"terms": terms, "idf": vectoriser.idf_, "components": np.ascontiguousarray(components.T, np.float32)}


def tfidf_vectors(fitted: Arrays, texts: Sequence[str]) -> Vectors:
    vectoriser = _vectoriser(vocabulary=fitted["terms"].tobytes().decode().split("\n"))
    vectoriser.idf_ = fitted["idf"]
    vectors = vectoriser.transform([text[:_LONGEST_TEXT] for text in texts]) @ fitted["components"]
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6), np.float32)


def pictures(images: Iterable[Image]) -> Vectors:
    """Shrink the images to `[images, 3 * side * side]`, channel by channel, from 0 to 1."""
    small = np.stack([np.asarray(image.resize((PICTURE_SIDE, PICTURE_SIDE))) for image in images])
    return small.transpose(0, 3, 1, 2).reshape(len(small), -1).astype(np.float32) / np.float32(255)


def _vectoriser(**options: Any) -> Any:
    """Make a TF-IDF vectoriser of character n-grams, which serve in any script and survive typing errors."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32, **options)
