"""From a pool's rows to features. An encoder follows from the stored rows alone, and never sees a label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from acquire.data.encoding import ArrayEncoder, TableEncoder, image_shape
from acquire.data.features import Features, InputLayout
from acquire.data.pool import Pool, Schema
from acquire.data.scaling import Scaler
from acquire.errors import InputError
from acquire.models.embedding import plain
from acquire.models.embedding.cache import Arrays, Cache, Vectors
from acquire.models.embedding.choice import PIXELS, TFIDF, version_of
from acquire.models.embedding.pretrained import pretrained

_ROWS_TO_FIT_BY = 20_000
_CHUNKS = {"text": 1024, "image": 64}
# Of the features' total variance, the least and the most that a table's columns get beside embeddings.
_TABLE_SHARES = (0.1, 0.5)


@dataclass(frozen=True)
class Embedding:
    """A column of texts or images. Its vectors are moved by `centre`, `[width]`, and then multiplied by `factor`."""

    column: str
    kind: str
    model: str
    tfidf: Arrays | None = None
    centre: Vectors | None = None
    factor: float = 1.0

    def vectors(self, pool: Pool, cache: Cache, device: torch.device) -> Vectors:
        """`[rows, width]`, as the model gives them."""
        items: Sequence[Any] = pool.text(self.column).to_pylist() if self.kind == "text" else pool.images(self.column)
        title, chunk, fitted = f"Embedding {self.column}", _CHUNKS[self.kind], self.tfidf
        if fitted is not None:
            key = f"{TFIDF} {fitted['idf'].sum()!r} {fitted['components'].sum()!r}"
            return cache.embedded(title, key, items, lambda some: plain.tfidf_vectors(fitted, some), 8 * chunk)
        if self.model == PIXELS:
            return cache.embedded(title, PIXELS, items, plain.pictures, 4 * chunk)
        model = version_of(self.model)
        return cache.embedded(title, model, items, lambda some: pretrained(self.kind, self.model, device)(some), chunk)

    def scaled(self, vectors: Vectors) -> Vectors:
        assert self.centre is not None
        return np.asarray((vectors - self.centre) * np.float32(self.factor))


@dataclass(frozen=True)
class Encoder:
    """An array pool has only `array`. A table's own features are multiplied by `table_factor`."""

    array: ArrayEncoder | None = None
    table: TableEncoder | None = None
    table_factor: float = 1.0
    embeddings: Sequence[Embedding] = ()
    image: tuple[int, int, int] | None = None

    @classmethod
    def fit(cls, pool: Pool, cache: Cache, device: torch.device) -> tuple[Self, Features]:
        """Also gives the pool's own features."""
        if pool.schema.shape is not None:
            array = ArrayEncoder.fit(pool)
            return cls(array, image=array.image), array(pool)
        table = TableEncoder.fit(pool)
        own = table(pool)
        fitted = [_fit_embedding(pool, name, cache, device) for name in pool.schema.embedded]
        if not fitted:
            return cls(table=table), own
        embedded, variance = sum(vectors.shape[1] for _, vectors in fitted), float(own.var(0).sum())
        # Unscaled, five columns would be lost among an embedding's hundreds. Each gets about a twentieth.
        share = float(np.clip(variance / (variance + 20), *_TABLE_SHARES))
        factor = (share / (1 - share) * embedded / variance) ** 0.5 if variance else 1.0
        encoder = cls(None, table, factor, [embedding for embedding, _ in fitted], picture_shape(pool.schema))
        return encoder, encoder._joined(own, [vectors for _, vectors in fitted])

    def __call__(self, pool: Pool, cache: Cache, device: torch.device) -> Features:
        if self.array:
            return self.array(pool)
        assert self.table
        return self._joined(self.table(pool), [embedding.vectors(pool, cache, device) for embedding in self.embeddings])

    @property
    def layout(self) -> InputLayout:
        if self.array or self.image:
            return InputLayout(self.image)
        return InputLayout(None, tuple(len(e.centre) for e in self.embeddings if e.centre is not None))

    def parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """As JSON, and as arrays."""
        own = self.array or self.table
        assert own
        arrays = dict(vars(own.scaler))
        for place, embedding in enumerate(self.embeddings):
            arrays |= {
                f"{place}/{key}": v for key, v in {"centre": embedding.centre, **(embedding.tfidf or {})}.items()
            }
        described = {
            "table": self.table and {key: value for key, value in vars(self.table).items() if key != "scaler"},
            "table_factor": self.table_factor,
            "embeddings": [
                {"column": e.column, "kind": e.kind, "model": e.model, "factor": e.factor} for e in self.embeddings
            ],
            "image": self.image,
        }
        return described, arrays

    @classmethod
    def from_parts(cls, described: Mapping[str, Any], arrays: Arrays) -> Self:
        scaler, image = Scaler(arrays["centre"], arrays["factor"], arrays["gappy"]), described["image"]
        image = image and tuple(image)
        if described["table"] is None:
            return cls(ArrayEncoder(scaler, image), image=image)
        embeddings = []
        for place, fields in enumerate(described["embeddings"]):
            own = {key.partition("/")[2]: value for key, value in arrays.items() if key.startswith(f"{place}/")}
            embeddings.append(Embedding(**fields, centre=own.pop("centre"), tfidf=own or None))
        return cls(
            None, TableEncoder(scaler=scaler, **described["table"]), described["table_factor"], embeddings, image
        )

    def _joined(self, own: Vectors, vectors: Sequence[Vectors]) -> Vectors:
        blocks = [embedding.scaled(block) for embedding, block in zip(self.embeddings, vectors, strict=True)]
        return np.concatenate([own * np.float32(self.table_factor), *blocks], axis=1) if blocks else own


def picture_shape(schema: Schema) -> tuple[int, int, int] | None:
    """Channels, height and width, if a row's features are one picture's pixels."""
    if schema.shape is not None:
        return image_shape(schema.shape)
    kinds = [kind for kind in schema.kinds.values() if kind != "unused"]
    is_picture = kinds == ["image"] and schema.encoders["image"] == PIXELS
    return (3, plain.PICTURE_SIDE, plain.PICTURE_SIDE) if is_picture else None


def check_encoders(pool: Pool, device: torch.device) -> None:
    """Refuse an encoder that cannot be loaded."""
    for kind, model in pool.schema.encoders.items():
        if model == (PIXELS if kind == "text" else TFIDF):
            raise InputError(f"--encoder {model} is not for {kind}s. Leave it out.")
        if model not in (TFIDF, PIXELS):
            pretrained(kind, model, device)


def _fit_embedding(pool: Pool, column: str, cache: Cache, device: torch.device) -> tuple[Embedding, Vectors]:
    kind = pool.schema.kinds[column]
    embedding = Embedding(column, kind, pool.schema.encoders[kind])
    sample = pool.evenly(_ROWS_TO_FIT_BY)
    if embedding.model == TFIDF:
        texts = pool.text(column).take(sample).to_pylist()
        embedding = replace(embedding, tfidf=cache.arrays([TFIDF, texts], lambda: plain.fit_tfidf(texts)))
    vectors = embedding.vectors(pool, cache, device)
    centre = vectors[sample].mean(0)
    if embedding.model == PIXELS:  # One centre for all pixels, so that a picture can be shifted.
        centre = np.full_like(centre, centre.mean())
    spread = float(np.sqrt(np.square(vectors[sample] - centre).mean()))
    return replace(embedding, centre=centre, factor=1 / spread if spread > 1e-6 else 1.0), vectors
