"""Reads a campaign's suggestions: those of its column, and those that its suggester has given so far.

A suggester's replies are stored as they come, in parts with the role `REPLIES`. Each is `[row, label, confidence]`.
"""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from acquire.data.cells.numbers import is_blank
from acquire.data.cells.text import fold, text_column
from acquire.data.pools.labels import MOST_CLASSES, gist
from acquire.data.pools.pool import Pool
from acquire.loops.core.reasons import AUDIT
from acquire.loops.labelling.relabel.names import as_named_now, former_names, names_since
from acquire.loops.labelling.settings import REPLIES, LabellingSettings
from acquire.loops.labelling.stored import StoredLabelling
from acquire.storage.records import Json, PartRecord
from acquire.storage.store import Store

SUGGESTION, CONFIDENCE = "suggestion", "suggestion_confidence"
"""Keys of a proposal's reason."""
FIRST_CHANGE = "first_change"
"""In a part of replies: the place of the first change of classes that came after it."""
# No user's column starts with a space.
LABEL_COLUMN, CONFIDENCE_COLUMN = " suggestion", " confidence of the suggestion"


@dataclass(frozen=True)
class Suggestions:
    """For each row of the pool, a class or None, and a confidence or NaN. `unknown` counts cells that are no class."""

    labels: list[str | None]
    confidence: NDArray[np.float64]
    unknown: Counter[str]

    @classmethod
    def of(
        cls, settings: LabellingSettings, pool: Pool, replies: Iterable[PartRecord], answered: Iterable[str]
    ) -> Self:
        """A suggestion is spelt as --classes has it, or else as it has been `answered`."""
        changes, task = settings.relabelled, settings.target_task
        cells = list(as_named_now(hidden_cells(pool, LABEL_COLUMN), names_since(changes), task, is_quiet=True))
        confidence = np.array([float(cell or "nan") for cell in hidden_cells(pool, CONFIDENCE_COLUMN)])
        for details in (record.details for record in replies):
            names = names_since(changes[details.get(FIRST_CHANGE, len(changes)) :])
            labels = as_named_now([reply[1] or "" for reply in details["replies"]], names, task, is_quiet=True)
            for label, (row, _, sureness) in zip(labels, details["replies"], strict=True):
                cells[row], confidence[row] = label, np.nan if sureness is None else sureness
        answered = set(answered)
        cells = list(as_named_now(cells, former_names(settings, answered), task, is_quiet=True))
        counts = Counter(filter(None, cells))
        # A suggester may print anything, and the model has an output for each class. One more lets a column be refused.
        commonest = [cell for cell, _ in counts.most_common(None if settings.classes else MOST_CLASSES + 1)]
        spelt = spelt_as(commonest, settings.classes or set(answered), settings)
        unknown = Counter({cell: count for cell, count in counts.items() if cell not in spelt})
        return cls(list(map(spelt.get, cells)), confidence, unknown)

    def shown(self, row: int) -> Json:
        """What the reason of a row that is no audit row says of its suggestion."""
        if self.labels[row] is None:
            return {}
        confidence = float(self.confidence[row])
        return {SUGGESTION: self.labels[row]} | ({} if np.isnan(confidence) else {CONFIDENCE: confidence})

    @cached_property
    def checksum(self) -> int:
        gists = {label: gist(label or "") for label in set(self.labels)}
        return zlib.crc32("\n".join(gists[label] for label in self.labels).encode())

    def about(self, pool: Pool, answers: Mapping[int, object], *, simulate: bool) -> Json:
        """What a tally keeps of these suggestions. Rows that came with an answer need no drawing, and are counted."""
        known = [] if simulate else [row for row in np.flatnonzero(pool.is_labelled).tolist() if self.labels[row]]
        wrong = sum(self.labels[row] != answers.get(row) for row in known)
        return {"checksum": self.checksum, "known": len(known), "known_wrong": wrong}

    @cached_property
    def count(self) -> int:
        return len(self.labels) - self.labels.count(None)

    @cached_property
    def classes(self) -> list[str]:
        return sorted(filter(None, set(self.labels)))


def suggestions_of(store: Store, stored: StoredLabelling) -> Suggestions | None:
    settings = stored.settings(store)
    if not settings.has_suggestions:
        return None
    return Suggestions.of(settings, stored.pool(store), store.parts(stored.id, REPLIES), stored.classes_in_use(store))


def shown_columns(store: Store, stored: StoredLabelling, ids: Sequence[str]) -> dict[str, Sequence[Any]]:
    """The suggestions for these proposals, as a batch's columns. An audit row has none, lest it sway the answer."""
    if not (settings := stored.settings(store)).has_suggestions:
        return {}
    proposals = store.proposals_by_key(stored.id, ids)
    reasons = [proposals[id].reason if id in proposals else {} for id in ids]
    names = {SUGGESTION: settings.suggestions or SUGGESTION}
    if fold(names[SUGGESTION]) in map(fold, settings.columns):
        names[SUGGESTION] = f"{settings.target} (suggested)"
    if settings.suggestion_confidence:
        names[CONFIDENCE] = settings.suggestion_confidence
    return {name: [None if AUDIT in reason else reason.get(key) for reason in reasons] for key, name in names.items()}


def spelt_as(cells: Sequence[str], classes: Collection[str], settings: LabellingSettings) -> dict[str, str]:
    """Map each cell that names a class to it. Without --classes, any cell but one such as NA may be a new class."""
    by_gist, spelt = {gist(name): name for name in sorted(classes)}, {}
    for cell, is_empty in zip(cells, is_blank(text_column(cells)), strict=True):
        if cell in classes:
            spelt[cell] = cell
        elif gist(cell) in by_gist or not (settings.classes or is_empty):
            spelt[cell] = by_gist.setdefault(gist(cell), cell)
    return spelt


def hidden_cells(pool: Pool, name: str) -> list[str]:
    """A hidden column's cells, which are empty for the rows of a file that lacked it."""
    blocks: list[Sequence[str]] = [
        part.columns[name].to_pylist() if name in part.columns else [""] * len(part) for part in pool.parts
    ]
    return [cell for block in blocks for cell in block]
