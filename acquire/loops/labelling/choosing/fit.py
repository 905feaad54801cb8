"""From a snapshot to a fitted model. The same answers give the same model, whoever asks for it and when."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from acquire.data.pools.labels import Answer
from acquire.data.pools.pool import Pool
from acquire.devices import find_device
from acquire.encoders.embedding_cache import Cache
from acquire.encoders.encoder import Encoder
from acquire.encoders.feature_cache import encoded_pool
from acquire.encoders.features import Features, InputLayout
from acquire.encoders.words import Vocabulary, WithWords, take
from acquire.loops.labelling.choosing.knowledge import class_numbers, name_directions, name_rows
from acquire.loops.labelling.groups import first_of_each, group_numbers
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import rows_of
from acquire.models.candidate_forecasts import merits_of
from acquire.models.fitted import Model
from acquire.models.suggested import Suggested
from acquire.registry import Method, Role, method_of
from acquire.seeds import derive_seed
from acquire.strategies.selection.device_pool import kept_on
from acquire.surrogates import Surrogate
from acquire.surrogates.base import TakesMerits, TakesNames, TakesWords, with_layout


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
    """Keeps the encoded rows from one fit to the next. `method_objects` are methods passed as objects."""

    def __init__(self, method_objects: Mapping[Role, object], cache: Cache) -> None:
        self._method_objects, self.cache = method_objects, cache
        self._encoded: tuple[Sequence[Pool | None], Encoded] | None = None

    def method(self, snapshot: Snapshot, role: Role) -> Method:
        settings = snapshot.settings
        if role == "surrogate" and settings.find is not None and not snapshot.can_search:
            settings = replace(settings, find=None)  # Only `auto` can start from class names or suggestions.
        return method_of(settings, role, self._method_objects)

    def encoded(self, snapshot: Snapshot, device: torch.device) -> Encoded:
        snapshot = snapshot.whole or snapshot
        pools = snapshot.pool, snapshot.test, snapshot.targets
        has_texts = "text" in snapshot.pool.schema.kinds.values()
        surrogates = (self.method(one, "surrogate").instance for one in snapshot.each_target)
        needs_words = has_texts and any(isinstance(surrogate, TakesWords) for surrogate in surrogates)
        if (
            self._encoded is None
            or any(old is not new for old, new in zip(self._encoded[0], pools, strict=True))
            or needs_words != (self._encoded[1].encoder.vocabulary is not None)
        ):
            encoder, features = encoded_pool(snapshot.pool, self.cache, device)
            if needs_words:
                encoder = replace(encoder, vocabulary=Vocabulary.fit(snapshot.pool, self.cache))
            features = encoder.with_words(kept_on(device, features), snapshot.pool, self.cache)
            test, targets = (encoder(pool, self.cache, device) if pool else None for pool in pools[1:])
            self._encoded = pools, Encoded(encoder, features, test, targets)
        return self._encoded[1]

    def fit(self, snapshot: Snapshot, device: torch.device, answers: Mapping[int, Answer] | None = None) -> Model:
        """On the snapshot's training answers, unless others are given."""
        answers, encoded = snapshot.training if answers is None else answers, self.encoded(snapshot, device)
        method = self.method(snapshot, "surrogate")
        # In the order that the model numbers them.
        named = sorted({*snapshot.prior_classes, *snapshot.settings.target_task.classes_in(answers.values())})
        classes = named if snapshot.prior_classes else []
        surrogate: Surrogate = with_layout(method.instance, self._layout(snapshot, encoded, classes, device))
        if isinstance(surrogate, TakesMerits):
            surrogate = surrogate.with_merits(_merits(snapshot))
        rows, values = np.array(list(answers), dtype=np.int64), list(answers.values())
        if isinstance(surrogate, TakesWords) and isinstance(encoded.features, WithWords):
            number = named.index(sought) if (sought := snapshot.settings.find) in named else None
            surrogate = surrogate.with_words(encoded.features.words[rows], number)
        if isinstance(surrogate, TakesNames) and isinstance(encoded.features, WithWords):
            names = name_rows(snapshot, named, encoded.features, encoded.encoder, self.cache, device)
            surrogate = surrogate.with_names(names)
        x = torch.from_numpy(features := encoded.features[rows]).to(device)
        if method.name == "auto":
            values = list(snapshot.settings.target_task.without_wild_answers(values, features))
        seed = derive_seed(snapshot.record.seed, "model", len(answers))
        model = Model.fit(surrogate, snapshot.settings.task, x, values, seed, classes)
        if not classes or (suggested := snapshot.suggested) is None:
            return model
        numbered = Suggested.of(class_numbers(suggested.labels, classes), suggested.confidence)
        return model.with_suggestions(numbered, rows, x, values)

    def _layout(self, snapshot: Snapshot, encoded: Encoded, classes: list[str], device: torch.device) -> InputLayout:
        """The rows' layout, with what is known of the `classes` before any answer."""
        layout = encoded.layout
        if classes and snapshot.settings.uses_class_names:
            directions = name_directions(snapshot, classes, encoded.encoder, self.cache, device)
            layout = replace(layout, class_names=directions)
        if classes and snapshot.suggested and snapshot.suggested.count > 1:
            numbers = class_numbers(snapshot.suggested.labels, classes)
            # Audit rows stand for new rows, so the model that is exported learns nothing of them.
            unaudited = numbers.copy()
            unaudited[rows_of(snapshot.audited)] = -1
            layout = replace(layout, suggested=unaudited if np.sum(unaudited >= 0) > 1 else numbers)
        return layout


def device_for(snapshot: Snapshot, name: str | None = None) -> torch.device:
    """Find the device to fit on: the one named, or else the campaign's."""
    return find_device(name or snapshot.settings.device, is_small=snapshot.is_small)


def random_rows(snapshot: Snapshot, encoded: Encoded, training: Collection[int]) -> tuple[Features, list[Answer]]:
    """The test rows, and the answered audit rows outside `training`: their features and their answers."""
    rows = [row for row in rows_of(snapshot.audited) if row in snapshot.answers and row not in training]
    selections, answers = [(encoded.features, np.array(rows, dtype=np.int64))], [snapshot.answers[row] for row in rows]
    if snapshot.test and encoded.test is not None:
        # A promise needs independent rows, so a random one stands for each group.
        order = np.random.default_rng(derive_seed(snapshot.record.seed, "test")).permutation(len(snapshot.test))
        known = test_answers(snapshot)
        order = order[np.isin(order, list(known))]
        kept = np.sort(first_of_each(group_numbers(snapshot.test, snapshot.settings.group), order))
        selections.append((encoded.test, kept))
        answers += [known[row] for row in kept.tolist()]
    return take(*selections), answers


def test_answers(snapshot: Snapshot) -> dict[int, Answer]:
    """By row, the test answers. One of several targets may lack some."""
    answers = map(snapshot.settings.read_label, snapshot.test.labels.to_pylist() if snapshot.test else ())
    return {row: answer for row, answer in enumerate(answers) if answer is not None}


def _merits(snapshot: Snapshot) -> dict[str, list[float]]:
    answered = [
        (snapshot.forecasts[proposal.key], proposal.answer[snapshot.settings.target])
        for proposal in snapshot.proposals
        if proposal.answer and proposal.key in snapshot.forecasts
    ]
    return merits_of(answered, has_classes=snapshot.settings.target_task.has_classes)
