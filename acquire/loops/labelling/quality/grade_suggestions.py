"""Keeps the tally by which the suggestions are graded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acquire.data.pools.pool import Positions
from acquire.encoders.features import Features
from acquire.evaluation.forecasts import Floats
from acquire.evaluation.sampling import Design, recalibrated
from acquire.loops.labelling.quality.score import RISK
from acquire.loops.labelling.quality.tally import SUGGESTIONS, Entry, Tally
from acquire.loops.labelling.snapshot import Snapshot
from acquire.models.fitted import Model

_PLANNED_DRAWS, _LEAST_PLANNED_DRAWS = 300, 20
_FIRST_BET, _LAST_BET = 0.7, 1.4
_CHANCE_IF_UNKNOWN, _HALF_LIFE = 0.25, 200


class SuggestionGrader:
    """For one round. `raw` and `chances` are each open row's chance that its suggestion is wrong: 0 if it has none."""

    def __init__(
        self, snapshot: Snapshot, labels: list[str | None], model: Model | None, features: Features, rows: Positions
    ) -> None:
        self._snapshot, self._labels, self._rows = snapshot, labels, rows
        self._tally = _up_to_date(snapshot, labels)
        has_one = np.array([labels[row] is not None for row in rows.tolist()])
        is_judged = model is not None and model.suggestions is not None
        self.raw = (
            model.suggestion_doubts(features, rows) if model and is_judged else np.full(len(rows), _CHANCE_IF_UNKNOWN)
        )
        is_wrong = snapshot.evidence().is_wrong
        known = [e for e in self._tally.entries if e.label is not None and e.chance >= 0 and is_wrong(e) is not None]
        earlier, were_wrong = [entry.chance for entry in known], [bool(is_wrong(entry)) for entry in known]
        self.chances: Floats = np.where(has_one, recalibrated(self.raw, earlier, were_wrong, _HALF_LIFE), 0)

    def tally(self, weights: Floats, drawn: Sequence[int], picked: Sequence[int]) -> Tally:
        """The tally with this round's rows, as places among the open rows. They were drawn by these `weights`."""
        snapshot, design = self._snapshot, Design(self.chances, weights)
        budget = snapshot.record.budget
        planned = _PLANNED_DRAWS if budget is None else max(budget * snapshot.settings.audit, _LEAST_PLANNED_DRAWS)
        # The model improves as answers come, so later draws deserve more weight than their own variance gives them.
        progress = min(sum(bool(entry.draw) for entry in self._tally.entries) / planned, 1)
        bet = design.bet_for(planned, RISK / 2) * (_FIRST_BET + (_LAST_BET - _FIRST_BET) * progress)
        draws = [*([*values, bet] for values in design.estimates(drawn)), *[None] * len(picked)]
        places = [*drawn, *picked]
        rows = self._rows[places].tolist()
        found = zip(snapshot.pool.ids(rows), rows, self.raw[places].tolist(), draws, strict=True)
        return self._tally.extended(Entry(id, self._labels[row], raw, draw) for id, row, raw, draw in found)


def _up_to_date(snapshot: Snapshot, labels: list[str | None]) -> Tally:
    """The stored tally, with the rows that have been answered unasked. Other suggestions start a new one."""
    pool, simulate = snapshot.pool, snapshot.settings.simulate
    assert snapshot.suggested
    # Rows that came with an answer need no drawing. A simulation's rows without one cannot be drawn, so are left out.
    is_listed = pool.is_labelled if simulate else ~pool.is_labelled
    about, tally = snapshot.suggested.about(pool, snapshot.answers, simulate=simulate), snapshot.suggestion_tally
    if tally is None or tally.about["checksum"] != about["checksum"]:
        tally = Tally(SUGGESTIONS, sum(labels[row] is not None for row in np.flatnonzero(is_listed).tolist()), about)
    rows = {p.key: p.position for p in snapshot.proposals if p.position is not None and is_listed[p.position]}
    entries = [entry._replace(label=labels[rows.pop(entry.id)]) for entry in tally.entries]
    unasked = (Entry(id, labels[row], chance=-1) for id, row in rows.items())
    return replace(tally, about=about, entries=entries).extended(unasked)
