"""From a snapshot to a fitted model. The same answers give the same model, whoever asks for it and when."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from acquire.data.features import Features, InputLayout
from acquire.data.labels import Answer
from acquire.data.pool import Pool
from acquire.evaluation.metrics import Z_90
from acquire.loops.methods import Method, Role, method_of
from acquire.loops.snapshot import Snapshot
from acquire.loops.stored import rows_of
from acquire.models.embedding.cache import Cache
from acquire.models.encoder import Encoder
from acquire.models.feature_cache import encoded_pool
from acquire.models.fitted import Classes, Model
from acquire.seeds import derive_seed
from acquire.storage.records import Json
from acquire.strategies.feeding import kept_on
from acquire.surrogates import Surrogate
from acquire.surrogates.contract import with_layout

# Older forecasts are of models that knew much less.
_RECENT_FORECASTS = 200


@dataclass(frozen=True)
class Encoded:
    encoder: Encoder
    features: Features
    test: Features | None
    targets: Features | None

    @property
    def layout(self) -> InputLayout:
        return replace(self.encoder.layout, pool=self.features)


class Fitter:
    """Keeps the encoded rows from one fit to the next. `supplied` are methods passed as objects."""

    def __init__(self, supplied: Mapping[Role, object], cache: Cache) -> None:
        self._supplied, self.cache = supplied, cache
        self._encoded: tuple[Sequence[Pool | None], Encoded] | None = None

    def method(self, snapshot: Snapshot, role: Role) -> Method:
        return method_of(snapshot.settings, role, self._supplied)

    def encoded(self, snapshot: Snapshot, device: torch.device) -> Encoded:
        pools = snapshot.pool, snapshot.test, snapshot.targets
        if self._encoded is None or any(old is not new for old, new in zip(self._encoded[0], pools, strict=True)):
            encoder, features = encoded_pool(snapshot.pool, self.cache, device)
            test, targets = (encoder(pool, self.cache, device) if pool else None for pool in pools[1:])
            self._encoded = pools, Encoded(encoder, kept_on(device, features), test, targets)
        return self._encoded[1]

    def fit(self, snapshot: Snapshot, device: torch.device, answers: Mapping[int, Answer] | None = None) -> Model:
        """On the snapshot's training answers, unless others are given."""
        answers, encoded = snapshot.training if answers is None else answers, self.encoded(snapshot, device)
        method = self.method(snapshot, "surrogate")
        surrogate: Surrogate = with_layout(method.instance, encoded.layout)
        if method.name == "auto":
            surrogate = surrogate.model_copy(update={"merits": _merits(snapshot)})  # type: ignore[attr-defined]
        x = torch.from_numpy(encoded.features[np.array(list(answers))]).to(device)
        seed = derive_seed(snapshot.record.seed, "model", len(answers))
        return Model.fit(surrogate, snapshot.settings.task, x, list(answers.values()), seed)


def random_rows(snapshot: Snapshot, encoded: Encoded, training: Collection[int]) -> tuple[Features, list[Answer]]:
    """The test rows, and the answered audit rows outside `training`: their features and their answers."""
    rows = [row for row in rows_of(snapshot.audited) if row in snapshot.answers and row not in training]
    audit, answers = encoded.features[np.array(rows, dtype=np.int64)], [snapshot.answers[row] for row in rows]
    if snapshot.test and encoded.test is not None:
        audit = np.concatenate([audit, encoded.test[np.arange(len(snapshot.test))]])
        answers += map(snapshot.settings.read_label, snapshot.test.labels.to_pylist())
    return audit, answers


def forecasts(model: Model, features: Features, rows: Sequence[int]) -> list[Json]:
    """For each row, by candidate: the likeliest classes in order, or a mean and a deviation."""
    from acquire.surrogates.auto import RANKS_THAT_COUNT

    found: list[Json] = [{} for _ in rows]
    for name, part in model.parts.items() if len(rows) else ():
        if isinstance(part.target, Classes):
            order = part.pooled(features, np.array(rows)).argsort(dim=1, descending=True, stable=True)
            told = [[part.target.names[number] for number in ranked] for ranked in order[:, :RANKS_THAT_COUNT].tolist()]
        else:
            predicted = part.predict(features, np.array(rows))
            told = [[p["prediction"], (p["interval"][1] - p["prediction"]) / Z_90] for p in predicted]
        for entry, forecast in zip(found, told, strict=True):
            entry[name] = forecast
    return found


def _merits(snapshot: Snapshot) -> dict[str, list[float]]:
    """How well each candidate predicted the recent answers: 1 over the right class's rank, or a log density."""
    settings = snapshot.settings
    judged = [
        (snapshot.forecasts[proposal.key], proposal.answer[settings.target])
        for proposal in snapshot.proposals
        if proposal.answer and proposal.key in snapshot.forecasts
    ][-_RECENT_FORECASTS:]
    merits: dict[str, list[float]] = {name: [] for name in (judged[-1][0] if judged else ())}
    for by_candidate, answer in judged:
        for name, forecast in by_candidate.items() if by_candidate.keys() == merits.keys() else ():
            if settings.task == "classify":
                merits[name].append(1 / (forecast.index(answer) + 1) if answer in forecast else 0.0)
            else:
                deviation = max(forecast[1], 1e-150)
                merits[name].append(
                    -(min(abs(answer - forecast[0]) / deviation, 10) ** 2) / 2 - float(np.log(deviation))
                )
    return merits
