"""Sparse word features: TF-IDF of a row's words, of its pairs of words, and of the words that open each text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acquire.data.pools.pool import Pool
from acquire.encoders.embedding_cache import Arrays, Cache
from acquire.encoders.features import Features

if TYPE_CHECKING:  # Rounds that read no words do not wait for SciPy to load.
    from scipy import sparse

Words: TypeAlias = "sparse.csr_array"
"""`[rows, terms]`. A row has a length of about 1."""

_WORD = re.compile(r"\w\w+")
_ROWS_TO_FIT_BY, _MOST_TERMS = 20_000, 100_000
# A title, or the start of an abstract or a message, says what the rest is about.
_OPENING = 40
# Each block's share of a row's squared length. The columns divide that of the openings between them.
_SINGLE, _PAIRS, _OPENINGS = 0.5, 0.25, 0.25


@dataclass(frozen=True)
class Vocabulary:
    """The terms of the text `columns`. `arrays` has block n's `n/terms`, as the bytes of their lines, and `n/idf`."""

    columns: Sequence[str]
    arrays: Arrays

    @classmethod
    def fit(cls, pool: Pool, cache: Cache) -> Self:
        """Keep the terms that at least two rows share, as no other can carry an answer from one row to the next."""
        columns = [name for name, kind in pool.schema.kinds.items() if kind == "text"]
        rows = pool.evenly(_ROWS_TO_FIT_BY)
        texts = [pool.text(name).take(rows).to_pylist() for name in columns]

        def fitted() -> Arrays:
            arrays: dict[str, NDArray[Any]] = {}
            for number, (documents, size, _) in enumerate(_blocks(texts)):
                vectoriser = _vectoriser(size, min_df=2, max_features=_MOST_TERMS)
                try:
                    terms, idf = vectoriser.fit(documents).get_feature_names_out(), vectoriser.idf_
                except ValueError:  # No term is left.
                    terms, idf = [""], np.ones(1, np.float32)
                arrays |= {f"{number}/terms": np.frombuffer("\n".join(terms).encode(), np.uint8), f"{number}/idf": idf}
            return arrays

        return cls(columns, cache.arrays(["vocabulary", texts], fitted))

    def __call__(self, pool: Pool, cache: Cache) -> Words:
        from scipy import sparse

        texts = [pool.text(name).to_pylist() for name in self.columns]

        def counted() -> Arrays:
            blocks = []
            for number, (documents, size, share) in enumerate(_blocks(texts)):
                vectoriser = _vectoriser(size, vocabulary=self.arrays[f"{number}/terms"].tobytes().decode().split("\n"))
                vectoriser.idf_ = self.arrays[f"{number}/idf"]
                blocks.append(vectoriser.transform(documents) * np.float32(share**0.5))
            matrix = sparse.hstack(blocks, format="csr")
            return {"values": matrix.data, "terms": matrix.indices, "starts": matrix.indptr}

        found = cache.arrays(["words", [repr(array.sum()) for array in self.arrays.values()], texts], counted)
        width = sum(len(array) for key, array in self.arrays.items() if key.endswith("/idf"))
        return sparse.csr_array((found["values"], found["terms"], found["starts"]), shape=(len(pool), width))


@dataclass(frozen=True)
class WithWords:
    """Features that carry their rows' words. Indexing gives the `dense` ones alone; `take` keeps both."""

    dense: Features
    words: Words

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: NDArray[np.int64], /) -> NDArray[np.float32]:
        return self.dense[rows]


@dataclass(frozen=True)
class WithWordScores:
    """Dense features, followed by the words' scores under these `weights`, `[terms, scores]`."""

    features: WithWords
    weights: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: NDArray[np.int64], /) -> NDArray[np.float32]:
        return np.concatenate([self.features[rows], self.features.words[rows] @ self.weights], 1, dtype=np.float32)


def take(*selections: tuple[Features, NDArray[np.int64]]) -> Features:
    """Gather some rows of each of these features into one matrix, with their words if they have any."""
    dense = np.concatenate([features[rows] for features, rows in selections])
    words = [features.words[rows] for features, rows in selections if isinstance(features, WithWords)]
    if not words:
        return dense
    from scipy import sparse

    return WithWords(dense, sparse.vstack(words, format="csr"))


def _blocks(texts: Sequence[Sequence[str]]) -> list[tuple[list[str], int, float]]:
    """From each column's texts, give each block's documents, the number of words in a term, and its share."""
    whole = [" ".join(row) for row in zip(*texts, strict=True)]
    openings = [[" ".join(word[0] for word in islice(_WORD.finditer(t), _OPENING)) for t in column] for column in texts]
    return [(whole, 1, _SINGLE), (whole, 2, _PAIRS), *((column, 1, _OPENINGS / len(texts)) for column in openings)]


def _vectoriser(size: int, **options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(ngram_range=(size, size), sublinear_tf=True, dtype=np.float32, **options)
