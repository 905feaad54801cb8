"""Turns a pool's rows into features. An encoder follows from the stored rows alone, and never sees a label."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import torch

from acquire.data.pools.images import ImageFile, Levels, over_own_range, over_range
from acquire.data.pools.pool import Pool, Schema
from acquire.encoders import hub, tfidf_pixels
from acquire.encoders.embedding_cache import Arrays, Cache, Vectors
from acquire.encoders.encoding import Encoding
from acquire.encoders.features import Features, InputLayout
from acquire.encoders.pretrained import pretrained
from acquire.encoders.scaling import Scaler
from acquire.encoders.select import PIXELS, TFIDF, version_of
from acquire.encoders.tabular import ArrayEncoder, TableEncoder, image_shape
from acquire.encoders.words import Vocabulary, WithWords
from acquire.errors import InputError

_ROWS_TO_FIT_BY = 20_000
_CHUNKS = {"text": 1024, "image": 64}
# Of the features' total variance, the least and the most that a table's columns get beside embeddings.
_TABLE_SHARES = (0.1, 0.5)


@dataclass(frozen=True)
class Embedding:
    """A column of texts or images. Its vectors are moved by `centre`, `[width]`, and then multiplied by `factor`.

    `levels` are those that become black and white in 16-bit and float pictures, if the pool has any.
    """

    column: str
    kind: str
    model: str
    tfidf: Arrays | None = None
    centre: Vectors | None = None
    factor: float = 1.0
    encoding: Encoding = field(default_factory=Encoding)
    levels: Sequence[float] | None = None

    def vectors(self, pool: Pool, cache: Cache, device: torch.device) -> Vectors:
        """Embed the column as `[rows, width]`, as the model gives them."""
        items: Sequence[Any] = pool.text(self.column).to_pylist() if self.kind == "text" else pool.images(self.column)
        title, chunk, fitted = f"Embedding {self.column}", _CHUNKS[self.kind], self.tfidf
        if fitted is not None:
            key = f"{TFIDF} {fitted['idf'].sum()!r} {fitted['components'].sum()!r}"
            return cache.embedded(title, key, items, lambda some: tfidf_pixels.tfidf_vectors(fitted, some), 8 * chunk)
        key = PIXELS if self.model == PIXELS else version_of(self.model)
        if self.encoding != Encoding():  # What was cached before encodings were recorded stays valid.
            key = f"{key} {self.encoding} {self.levels and list(self.levels)}"

        def embed(some: Sequence[Any]) -> Vectors:
            inputs = some if self.kind == "text" else (file.open(self._stretch) for file in some)
            if self.model == PIXELS:
                return tfidf_pixels.pictures(inputs)
            return pretrained(self.kind, self.model, device, self.encoding)(inputs)

        return cache.embedded(title, key, items, embed, 4 * chunk if self.model == PIXELS else chunk)

    def _stretch(self, values: Levels) -> Levels:
        if self.encoding.version == 1 and not np.isfinite(values).all():
            return np.zeros_like(values)
        return over_range(values, *self.levels) if self.levels else over_own_range(values)

    def described(self) -> dict[str, Any]:
        """Return all but its arrays, as JSON."""
        named = {"column": self.column, "kind": self.kind, "model": self.model, "factor": self.factor}
        return named | {"encoding": asdict(self.encoding), "levels": self.levels}

    def scaled(self, vectors: Vectors) -> Vectors:
        assert self.centre is not None
        return np.asarray((vectors - self.centre) * np.float32(self.factor))


@dataclass(frozen=True)
class Encoder:
    """Encodes a pool's rows.

    An array pool has only `array`. A table's own features are multiplied by `table_factor`.
    """

    array: ArrayEncoder | None = None
    table: TableEncoder | None = None
    table_factor: float = 1.0
    embeddings: Sequence[Embedding] = ()
    image: tuple[int, int, int] | None = None
    vocabulary: Vocabulary | None = None

    @classmethod
    def fit(cls, pool: Pool, cache: Cache, device: torch.device) -> tuple[Self, Features]:
        """Fit an encoder to the pool, and return it with the pool's features."""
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
        vectors = [embedding.vectors(pool, cache, device) for embedding in self.embeddings]
        return self.with_words(self._joined(self.table(pool), vectors), pool, cache)

    def with_words(self, features: Features, pool: Pool, cache: Cache) -> Features:
        """Attach the pool's sparse words to its features, if there is a vocabulary."""
        return WithWords(features, self.vocabulary(pool, cache)) if self.vocabulary else features

    @property
    def layout(self) -> InputLayout:
        if self.array or self.image:
            return InputLayout(self.image)
        return InputLayout(None, tuple(len(e.centre) for e in self.embeddings if e.centre is not None))

    def parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the encoder as JSON and arrays, which `from_parts` reads."""
        own = self.array or self.table
        assert own
        arrays = dict(vars(own.scaler))
        for place, embedding in enumerate(self.embeddings):
            named = {"centre": embedding.centre, **(embedding.tfidf or {})}
            arrays |= {f"{place}/{key}": array for key, array in named.items()}
        described: dict[str, Any] = {
            "table": self.table and {key: value for key, value in vars(self.table).items() if key != "scaler"},
            "table_factor": self.table_factor,
            "embeddings": [embedding.described() for embedding in self.embeddings],
            "image": self.image,
        }
        if self.vocabulary:
            described["words"] = list(self.vocabulary.columns)
            arrays |= {f"words/{key}": array for key, array in self.vocabulary.arrays.items()}
        return described, arrays

    @classmethod
    def from_parts(cls, described: Mapping[str, Any], arrays: Arrays) -> Self:
        scaler = Scaler(**{field.name: arrays[field.name] for field in fields(Scaler) if field.name in arrays})
        image = described["image"] and tuple(described["image"])
        if described["table"] is None:
            return cls(ArrayEncoder(scaler, image), image=image)
        embeddings = []
        for place, settings in enumerate(described["embeddings"]):
            own = {key.partition("/")[2]: value for key, value in arrays.items() if key.startswith(f"{place}/")}
            encoding = {"encoding": Encoding(**settings.get("encoding", {}))}
            embeddings.append(Embedding(**settings | encoding, centre=own.pop("centre"), tfidf=own or None))
        table = TableEncoder(scaler=scaler, **described["table"])
        terms = {key.removeprefix("words/"): value for key, value in arrays.items() if key.startswith("words/")}
        vocabulary = Vocabulary(described["words"], terms) if terms else None
        return cls(None, table, described["table_factor"], embeddings, image, vocabulary)

    def _joined(self, own: Vectors, vectors: Sequence[Vectors]) -> Vectors:
        blocks = [embedding.scaled(block) for embedding, block in zip(self.embeddings, vectors, strict=True)]
        return np.concatenate([own * np.float32(self.table_factor), *blocks], axis=1) if blocks else own


def picture_shape(schema: Schema) -> tuple[int, int, int] | None:
    """Return the channels, height and width, if a row's features are one picture's pixels."""
    if schema.shape is not None:
        return image_shape(schema.shape)
    kinds = [kind for kind in schema.kinds.values() if kind != "unused"]
    is_picture = kinds == ["image"] and schema.encoders["image"] == PIXELS
    return (3, tfidf_pixels.PICTURE_SIDE, tfidf_pixels.PICTURE_SIDE) if is_picture else None


def new_encodings(encoders: Mapping[str, str], device: torch.device) -> dict[str, dict[str, Any]]:
    """Return a new pool's `Schema.encodings`, refusing an encoder that cannot be loaded."""
    encodings = {}
    for kind, model in encoders.items():
        if model == (PIXELS if kind == "text" else TFIDF):
            raise InputError(f"--encoder {model} is not for {kind}s. Leave it out.")
        encoding = Encoding.current(kind, model)
        if model not in (TFIDF, PIXELS):
            pretrained(kind, model, device, encoding)
            encoding = replace(encoding, revision=hub.cached_revision(model))
        encodings[kind] = asdict(encoding)
    return encodings


def _shared_levels(files: Sequence[ImageFile], cache: Cache) -> list[float] | None:
    """Return the darkest and brightest level of all 16-bit and float pictures, or None if there are none."""

    def ranges(some: Sequence[ImageFile]) -> Vectors:
        return np.array([file.level_range() for file in some], np.float32)

    found = cache.embedded("Reading images", "levels", files, ranges, 4 * _CHUNKS["image"])
    return None if np.isnan(found).all() else [float(np.nanmin(found)), float(np.nanmax(found))]


def _fit_embedding(pool: Pool, column: str, cache: Cache, device: torch.device) -> tuple[Embedding, Vectors]:
    kind = pool.schema.kinds[column]
    encoding = Encoding(**pool.schema.encodings.get(kind, {}))
    levels = _shared_levels(pool.images(column), cache) if kind == "image" and encoding.version > 1 else None
    embedding = Embedding(column, kind, pool.schema.encoders[kind], encoding=encoding, levels=levels)
    sample = pool.evenly(_ROWS_TO_FIT_BY)
    if embedding.model == TFIDF:
        texts = pool.text(column).take(sample).to_pylist()
        embedding = replace(embedding, tfidf=cache.arrays([TFIDF, texts], lambda: tfidf_pixels.fit_tfidf(texts)))
    vectors = embedding.vectors(pool, cache, device)
    centre = vectors[sample].mean(0)
    if embedding.model == PIXELS:  # One centre for all pixels, so that a picture can be shifted.
        centre = np.full_like(centre, centre.mean())
    spread = float(np.sqrt(np.square(vectors[sample] - centre).mean()))
    return replace(embedding, centre=centre, factor=1 / spread if spread > 1e-6 else 1.0), vectors
