"""The random rows of one round, and the tallies that they add to.

An audit's rows are drawn evenly, and never train the model. Where labels are to be counted instead, rows are drawn by
weight, and do train it: under `--until error`, and when every row is drawn to grade the suggestions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from acquire.data.pools.pool import Positions
from acquire.encoders.features import Features
from acquire.evaluation.sampling import Design
from acquire.loops.labelling.quality import finishing
from acquire.loops.labelling.quality.audit import rows_due
from acquire.loops.labelling.quality.finishing import DRAWN, EXPECTED, Labels
from acquire.loops.labelling.quality.goals import draws_by_weight, is_finishing
from acquire.loops.labelling.quality.grade_suggestions import SuggestionGrader
from acquire.loops.labelling.quality.tally import Entry, Tally
from acquire.loops.labelling.snapshot import Snapshot
from acquire.models.fitted import Model
from acquire.storage.records import Json


def given_up_check(snapshot: Snapshot, open_rows: Positions, size: int) -> Tally | None:
    """The open check, closed, if the next batch is to be none of it."""
    if not size or (check := snapshot.check) is None:
        return None
    if is_finishing(snapshot.settings):
        design = Design.weighted(finishing.chances_of_error(snapshot, Labels.frozen_in(check), open_rows))
        if finishing.is_worth_finishing(snapshot, check, design, size):
            return None
    return check.closed()


@dataclass
class RandomRows:
    """`by_weight` are the rows that were drawn by weight. With a `check`, they are the whole batch."""

    snapshot: Snapshot
    open_rows: Positions
    grader: SuggestionGrader | None = None
    design: Design | None = None
    labels: Labels | None = None
    check: Tally | None = None
    by_weight: list[int] = field(default_factory=list)

    @classmethod
    def draw(
        cls, snapshot: Snapshot, model: Model | None, features: Features, open_rows: Positions, size: int, grade: Json
    ) -> "RandomRows":
        found, settings = cls(snapshot, open_rows), snapshot.settings
        if snapshot.suggested and any(snapshot.suggested.labels) and (settings.audit or is_finishing(settings)):
            found.grader = SuggestionGrader(snapshot, snapshot.suggested.labels, model, features, open_rows)
        if not draws_by_weight(settings):
            return found
        chances = found.grader.chances if found.grader else np.full(len(open_rows), 0.5)
        if is_finishing(settings) and (snapshot.check or model):
            if snapshot.check:
                found.labels = Labels.frozen_in(snapshot.check)
            elif model:
                found.labels = Labels.of(model.predict_pool(features))
            assert found.labels
            chances = finishing.chances_of_error(snapshot, found.labels, open_rows)
            named = {key: grade.get(key) for key in ("surrogate", "labels")}
            found.check = snapshot.check or finishing.new_check(snapshot, found.labels, chances, size, named)
        found.design = Design.weighted(chances)
        count = size if found.check else rows_due(snapshot, size)
        found.by_weight = open_rows[found.design.draw(count, snapshot.seed("draw"))].tolist()
        return found

    def kept_in_grade(self) -> Json:
        """The model's guesses for the drawn rows, which show later how far its confidence can be trusted."""
        if (labels := self.labels) is None or self.design is None:
            return {}
        guesses = (
            {"prediction": labels.at(row), "confidence": float(labels.confidence[row])} for row in self.by_weight
        )
        earlier = (self.snapshot.record.grade or {}).get(DRAWN, {})
        drawn = earlier | dict(zip(self.snapshot.pool.ids(self.by_weight), guesses, strict=True))
        return {DRAWN: drawn, EXPECTED: float(self.design.chances.sum())}

    def tallies(self, audited: Sequence[int], picked: Sequence[int]) -> list[Tally]:
        """The tallies with this round's rows: drawn by weight, `audited`, or `picked` by a strategy."""
        drawn, picked = (
            np.searchsorted(self.open_rows, rows).tolist() for rows in ([*self.by_weight, *audited], picked)
        )
        weights = self.design.weights if self.design else np.ones(len(self.open_rows))
        tallies = [self.grader.tally(weights, drawn, picked)] if self.grader else []
        if self.check and self.labels and self.design:
            tallies.append(self._checked(self.check, self.labels, self.design, drawn))
        return tallies

    def _checked(self, check: Tally, labels: Labels, design: Design, drawn: list[int]) -> Tally:
        snapshot, bet = self.snapshot, finishing.bet_of(self.snapshot, check, design)
        # Rows that were answered unasked since the freeze have left the open rows, and still count towards the total.
        listed = {entry.id for entry in check.entries}
        later = [p for p in snapshot.proposals[check.about["proposals"] :] if p.key not in listed and not p.reason]
        unasked = [Entry(p.key, labels.at(p.position), chance=-1) for p in later if p.position is not None]
        found = zip(snapshot.pool.ids(self.by_weight), self.by_weight, design.estimates(drawn), strict=True)
        draws = [
            Entry(id, labels.at(row), 1 - float(labels.confidence[row]), [*values, bet]) for id, row, values in found
        ]
        return check.extended([*unasked, *draws])
