"""A labelling campaign's model with all that it needs to take raw rows, and to say how far it can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from acquire.data.encoding import rows_out_of_place
from acquire.data.features import Features
from acquire.data.intake import Source, make_part
from acquire.data.labels import Answer
from acquire.data.pool import Part, Pool, Schema
from acquire.evaluation.forecasts import Floats, Forecast, Rows, ValueForecast
from acquire.evaluation.novelty import Novelty
from acquire.models.embedding.cache import Cache
from acquire.models.encoder import Encoder
from acquire.models.fitted import Classes, Model, Values
from acquire.strategies.scoring import map_rows

Json = dict[str, Any]

_LEAST_ROWS_TO_CALIBRATE = 10
_MOST_SEEN = 2000
_MOST_SEEN_VALUES = 2**21
_CUTS = 50


@dataclass(frozen=True)
class Reading:
    """Of the `rows` of a source that could be read: a raw forecast by target, and whether each is unusual."""

    rows: Rows
    forecasts: Mapping[str, Forecast]
    is_unusual: Rows


@dataclass(frozen=True)
class Calibration:
    """From audit rows: a `temperature`, their conformal `scores`, and for classes their `confidence` and `is_wrong`.

    From the pool: the class `shares` that the model expects, and `cuts` of its confidence. Confidences are logs.
    They and the scores leave out the temperature: the same rows chose it, which would spoil the guarantees.
    """

    temperature: Floats
    scores: Floats
    confidence: Floats
    is_wrong: Rows
    shares: Floats
    cuts: Floats

    @classmethod
    def of(cls, audit: Any, answers: Sequence[Answer], pool: Any) -> Self:
        truth, none = audit.truth(answers), np.zeros(0)
        temperature = np.array([audit.best_temperature(truth) if len(truth) >= _LEAST_ROWS_TO_CALIBRATE else 1.0])
        if isinstance(audit, ValueForecast):
            return cls(temperature, audit.errors(truth), none, none > 0, none, none)
        scores = np.where(truth >= 0, -audit.log_chances(truth), np.inf)
        cuts = np.append(-np.inf, np.quantile(pool.logs.max(1), np.arange(1, _CUTS) / _CUTS))
        shares = pool.tempered(temperature).probabilities.mean(0)
        return cls(temperature, scores, audit.logs.max(1), audit.likeliest != truth, shares, cuts)


@dataclass(frozen=True)
class Trained:
    """`spellings` are the pool's own decimal marks and date formats."""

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
        sample = features[np.sort(np.random.default_rng(0).permutation(len(features))[:count])]
        used = [*(encoder.table.varying if encoder.table else ()), *pool.schema.embedded]
        kinds = {name: kind if name in used else "unused" for name, kind in pool.schema.kinds.items()}
        spellings = {name: form for name, form in pool.parts[0].spellings.items() if kinds[name] in ("number", "date")}
        calibration = Calibration.of(model.forecast(audit), answers, model.forecast(sample))
        novelty = Novelty.of(torch.from_numpy(sample).to(model.device))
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
        return list(map(str, self.model.target.names)) if isinstance(self.model.target, Classes) else None

    def encode(
        self, source: Source, spellings: Json | None = None, cache: Cache | None = None
    ) -> tuple[Rows, Pool, Features]:
        """Which rows could be read, those rows, and their features. `spellings` carries over between blocks."""
        spellings = {} if spellings is None else spellings
        schema = replace(
            self.schema, target=" row", id_column=None, kinds={n: self.schema.kinds[n] for n in self.columns}
        )
        table = source.table
        if not source.kinds and source.array is None and schema.shape is None:
            found = [table.require(name, "which the model needs") for name in self.columns]
            source = replace(source, table=replace(table, columns={name: table.columns[name] for name in found}))
        elif source.kinds:
            source = replace(source, table=replace(table, columns={name: table.columns[name] for name in source.kinds}))
        numbers = range(len(table)) if "image" in schema.kinds.values() else [None] * len(table)
        pool = Pool(schema, [make_part(source, schema, numbers, Part({}, {**self.spellings, **spellings}))])
        spellings |= pool.parts[0].spellings
        rows = np.arange(len(table)) if len(pool) == len(table) else np.array(pool.labels.to_pylist(), dtype=np.int64)
        return rows, pool, self.encoder(pool, cache or Cache(), self.model.device)

    def read(self, source: Source, spellings: Json) -> Reading:
        rows, pool, features = self.encode(source, spellings)
        is_unusual = map_rows(self.novelty, features, np.arange(len(rows)), self.model.device).numpy()
        is_unusual = is_unusual | rows_out_of_place(self.encoder.table, pool) if self.encoder.table else is_unusual
        return Reading(rows, {self.schema.target: self.model.forecast(features)}, is_unusual)

    def parts(self) -> tuple[Json, dict[str, Tensor]]:
        """As JSON, and as tensors."""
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
        target = Classes(**described["target"]) if "names" in described["target"] else Values(**described["target"])
        posterior = surrogate.restore(group_of(tensors, "posterior", device), target.likelihood)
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
    prefix = f"{group}/"
    return {key.removeprefix(prefix): value.to(device) for key, value in tensors.items() if key.startswith(prefix)}
