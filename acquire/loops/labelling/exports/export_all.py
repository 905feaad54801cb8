"""Labels every row of the pool: with its answer, or else with the model's label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from acquire.data.cells.tag_sets import joined, tags_in
from acquire.data.cells.text import fold
from acquire.data.files.write import Cell, Columns
from acquire.errors import InputError, counted
from acquire.loops.core.reasons import AUDIT, COPY_OF, KNOWN_PART
from acquire.loops.core.sources import KNOWN, PERSON
from acquire.loops.labelling.relabel.asked_again import kept_by_row, split_into
from acquire.storage.records import Json

if TYPE_CHECKING:
    from acquire.loops.labelling.propose import LabellingRounds
    from acquire.loops.labelling.snapshot import Snapshot

_SAME_FOR_ALL_TARGETS = ("audit", "skipped")


@dataclass(frozen=True)
class AllLabels:
    """Every row's `labels` by target, with the columns that stand `before` and `after` them in `export --all`."""

    labels: dict[str, list[Any]]
    before: Columns
    after: Columns

    @classmethod
    def of(cls, rounds: "LabellingRounds", device: str | None) -> Self:
        """With several targets, each has its own `TARGET_source` and `TARGET_confidence`."""
        each = [cls._of_target(rounds, one, device) for one in rounds.snapshot().each_target]
        if len(each) == 1:
            return each[0]
        named = {name: one for one in each for name in one.labels}
        after = {f"{name}_{key}": one.after[key] for name, one in named.items() for key in ("source", "confidence")}
        labels = {name: one.labels[name] for name, one in named.items()}
        shared = {key: cells for key, cells in each[0].after.items() if key in _SAME_FOR_ALL_TARGETS}
        return cls(labels, {}, after | shared)

    @classmethod
    def _of_target(cls, rounds: "LabellingRounds", snapshot: "Snapshot", device: str | None) -> Self:
        """A trusted answer's confidence is 1. Another answer, or a predicted value, has none.

        A further copy of a paper has the answer of the one that was asked for.
        """
        rows, answers, settings = range(len(snapshot.pool)), snapshot.answers, snapshot.settings
        told = {
            p.position: snapshot.untrusted.get(p.key, PERSON)
            for p in snapshot.proposals
            if p.answer and not p.answer.items() <= p.reason.get(KNOWN_PART, {}).items()
        }
        audited = {p.position for p in snapshot.proposals if AUDIT in p.reason}
        skipped = {p.position for p in snapshot.proposals if p.state == "skipped" and COPY_OF not in p.reason}
        firsts = {
            p.position: snapshot.pool.position(p.reason[COPY_OF]) for p in snapshot.proposals if COPY_OF in p.reason
        }
        answered = {row: first for row in rows if (first := row if row in answers else firsts.get(row)) in answers}
        answers = {row: answers[first] for row, first in answered.items() if first is not None}
        origins = {row: told.get(first, KNOWN) for row, first in answered.items()}
        guesses = _guesses(rounds, snapshot, [row for row in rows if row not in answers], device)
        for row, kept in kept_by_row(snapshot.proposals).items():  # The model only chooses among the new tags.
            new = split_into(settings).intersection(tags_in(guesses[row]["prediction"]))
            guesses[row] = {"prediction": joined([*tags_in(kept), *new])}
        sure = {row: 1.0 if origin.is_trusted else None for row, origin in origins.items()}
        name = settings.suggestions if settings.suggestions not in (None, settings.target) else "suggestion"
        return cls(
            {settings.target: [answers[row] if row in answers else guesses[row]["prediction"] for row in rows]},
            {str(name): snapshot.suggested.labels} if snapshot.suggested else {},
            {
                "source": [origins[row].name if row in answers else "model" for row in rows],
                "confidence": [sure[row] if row in answers else guesses[row].get("confidence") for row in rows],
                "audit": [row in audited for row in rows],
                **({"skipped": [row in skipped for row in rows]} if skipped else {}),
            },
        )

    def beside(self, own: Columns) -> dict[str, Sequence[Cell]]:
        """Join the rows' `own` columns. One that has the name of one of ours becomes `NAME (original)`."""
        after = {
            f"label {name}" if name in map(fold, self.labels) else name: cells for name, cells in self.after.items()
        }
        first = {**self.before, **own}
        renamed = {
            f"{name} (original)" if fold(name) in map(fold, after) else name: first[name]
            for name in [*own, *self.before]
        }
        return renamed | self.labels | after


def _guesses(rounds: "LabellingRounds", snapshot: "Snapshot", rows: list[int], device: str | None) -> dict[int, Json]:
    """The labels that were frozen for a check, as its promise is about those, or else the latest model's."""
    import numpy as np
    import torch

    from acquire.devices import falling_back
    from acquire.loops.labelling.choosing.fit import device_for
    from acquire.loops.labelling.quality.finishing import Labels
    from acquire.loops.labelling.quality.regrade import current_grade

    if not rows:
        return {}
    if snapshot.check:
        labels = Labels.frozen_in(snapshot.check)
        return {row: {"prediction": labels.at(row), "confidence": float(labels.confidence[row])} for row in rows}
    if not snapshot.is_ready:
        whose = f" for {snapshot.settings.target!r}" if snapshot.whole else ""
        raise InputError(
            f"Campaign {snapshot.record.name!r} has no model yet{whose} "
            f"to label {counted(len(rows), 'unanswered row')}. "
            "Give it two different answers, or leave out --all."
        )

    @torch.inference_mode(False)
    @falling_back
    def predicted() -> dict[int, Json]:
        on = device_for(snapshot, device)
        model = rounds.fitter.fit(snapshot, on)
        current_grade(rounds, snapshot, model)
        features = rounds.fitter.encoded(snapshot, on).features
        return dict(zip(rows, model.predict_pool(features, np.array(rows)), strict=True))

    return predicted()
