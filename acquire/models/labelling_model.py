"""Holds a labelling campaign's model with all that it needs to take raw rows, and to say how far it can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from acquire.data.pools.build import Source, make_part
from acquire.data.pools.labels import Answer
from acquire.data.pools.pool import Part, Pool, Schema
from acquire.encoders.embedding_cache import Cache
from acquire.encoders.encoder import Encoder
from acquire.encoders.features import Features
from acquire.encoders.tabular import rows_out_of_place
from acquire.encoders.words import take
from acquire.evaluation.forecasts import Forecast, Rows
from acquire.evaluation.novelty import Novelty
from acquire.models.decisions import Calibration
from acquire.models.fitted import Model
from acquire.models.targets import target_type
from acquire.strategies.selection.chunks import map_rows

Json = dict[str, Any]

_MOST_SEEN = 2000
_MOST_SEEN_VALUES = 2**21


@dataclass(frozen=True)
class Reading:
    """The `rows` of a source that could be read, their raw forecast by target, and whether each is unusual."""

    rows: Rows
    forecasts: Mapping[str, Forecast]
    is_unusual: Rows


@dataclass(frozen=True)
class LabellingModel:
    """A fitted model with its encoder and calibration.

    `spellings` are the pool's own decimal marks and date formats.
    """

    schema: Schema
    spellings: Mapping[str, str | None]
    encoder: Encoder
    model: Model
    calibration: Calibration
    novelty: Novelty

    @classmethod
    def of(
        cls, pool: Pool, encoder: Encoder, features: Features, model: Model, audit: Features, answers: Sequence[Answer]
    ) -> Self:
        count = min(_MOST_SEEN, max(_MOST_SEEN_VALUES // features[np.arange(1)].size, 200))
        sample = take((features, np.sort(np.random.default_rng(0).permutation(len(features))[:count])))
        used = [*(encoder.table.varying if encoder.table else ()), *pool.schema.embedded]
        kinds = {name: kind if name in used else "unused" for name, kind in pool.schema.kinds.items()}
        spellings = {name: form for name, form in pool.parts[0].spellings.items() if kinds[name] in ("number", "date")}
        calibration = model.target.calibration(model.forecast(audit), answers, model.forecast(sample))
        novelty = Novelty.of(torch.from_numpy(sample[np.arange(len(sample))]).to(model.device))
        if len(calibration.confidence):
            is_unusual = map_rows(novelty, audit, np.arange(len(answers)), model.device).numpy()
            calibration = replace(calibration, confidence=np.where(is_unusual, np.nan, calibration.confidence))
        return cls(replace(pool.schema, kinds=kinds), spellings, encoder, model, calibration, novelty)

    @property
    def targets(self) -> list[str]:
        return [self.schema.target]

    @property
    def id_column(self) -> str | None:
        return self.schema.id_column

    @property
    def columns(self) -> list[str]:
        return [name for name, kind in self.schema.kinds.items() if kind != "unused"]

    @property
    def classes(self) -> list[str] | None:
        return self.model.target.classes

    def encode(
        self, source: Source, spellings: Json | None = None, cache: Cache | None = None
    ) -> tuple[Rows, Pool, Features]:
        """Return which rows could be read, those rows, and their features. `spellings` carries over between blocks."""
        spellings = {} if spellings is None else spellings
        schema = replace(
            self.schema, target=" row", id_column=None, kinds={n: self.schema.kinds[n] for n in self.columns}
        )
        table = source.table
        if not source.kinds and source.array is None and schema.shape is None:
            found = [table.require(name, "which the model needs") for name in self.columns]
            source = source.with_columns({name: table.columns[name] for name in found})
        elif source.kinds:
            source = source.with_columns({name: table.columns[name] for name in source.kinds})
        numbers = range(len(table)) if "image" in schema.kinds.values() else [None] * len(table)
        pool = Pool(schema, [make_part(source, schema, numbers, Part({}, {**self.spellings, **spellings}))])
        spellings |= pool.parts[0].spellings
        rows = np.arange(len(table)) if len(pool) == len(table) else np.array(pool.labels.to_pylist(), dtype=np.int64)
        return rows, pool, self.encoder(pool, cache or Cache(), self.model.device)

    def read(self, source: Source, spellings: Json) -> Reading:
        return self.reading(*self.encode(source, spellings))

    def reading(self, rows: Rows, pool: Pool, features: Features) -> Reading:
        """Forecast what `encode` gave."""
        is_unusual = map_rows(self.novelty, features, np.arange(len(rows)), self.model.device).numpy()
        is_unusual = is_unusual | rows_out_of_place(self.encoder.table, pool) if self.encoder.table else is_unusual
        return Reading(rows, {self.schema.target: self.model.forecast(features)}, is_unusual)

    def parts(self) -> tuple[Json, dict[str, Tensor]]:
        """Return the model as JSON and tensors, which `from_parts` reads."""
        (encoder, arrays), model = self.encoder.parts(), self.model
        groups: dict[str, Mapping[str, Any]] = {
            "encoder": arrays,
            "posterior": model.posterior.tensors(),
            "calibration": vars(self.calibration),
            "novelty": vars(self.novelty),
        }
        described = {
            "schema": vars(self.schema),
            "spellings": self.spellings,
            "encoder": encoder,
            "target": vars(model.target),
            "draws": model.draws,
            "seed": model.seed,
        }
        return described, {f"{group}/{key}": value for group, named in groups.items() for key, value in named.items()}

    @classmethod
    def from_parts(cls, described: Json, tensors: Mapping[str, Tensor], surrogate: Any, device: torch.device) -> Self:
        target = target_type(described["task"])(**described["target"])
        posterior = target.adapted(surrogate).restore(group_of(tensors, "posterior", device), target.likelihood)
        encoder, calibration = (
            {key: value.numpy() for key, value in group_of(tensors, group).items()}
            for group in ("encoder", "calibration")
        )
        schema = Schema(**described["schema"])
        return cls(
            replace(schema, shape=None if schema.shape is None else tuple(schema.shape)),
            described["spellings"],
            Encoder.from_parts(described["encoder"], encoder),
            Model(target, posterior, described["draws"], described["seed"], device),
            Calibration(**calibration),
            Novelty(**group_of(tensors, "novelty", device)),
        )


def group_of(tensors: Mapping[str, Tensor], group: str, device: torch.device | None = None) -> dict[str, Tensor]:
    """Take a group's tensors to the device. Apple's GPUs have no float64, so there such tensors stay on the CPU."""
    prefix, is_apple = f"{group}/", device is not None and device.type == "mps"
    return {
        key.removeprefix(prefix): value if is_apple and value.dtype == torch.float64 else value.to(device)
        for key, value in tensors.items()
        if key.startswith(prefix)
    }
