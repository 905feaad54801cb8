"""A round for several targets: each fits and grades its own model, and their strategies fill the batch in turn."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from acquire.data.pools.pool import Positions
from acquire.loops.core.reasons import AUDIT, FORECASTS, KNOWN_PART
from acquire.loops.labelling.choosing import choose
from acquire.loops.labelling.choosing.fit import Encoded, Fitter, device_for
from acquire.loops.labelling.choosing.outcome import LabellingOutcome, new_notes
from acquire.loops.labelling.quality.grade import audit_predictions, grade_of
from acquire.loops.labelling.several.grades import TARGETS, with_grades
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import rows_of
from acquire.models.candidate_forecasts import candidate_forecasts
from acquire.models.fitted import Model
from acquire.registry import Method
from acquire.storage.records import Json, ProposalRecord, RoundRecord
from acquire.strategies import Batch, Request
from acquire.strategies.base import needs_model


@dataclass(frozen=True)
class Turn:
    """One target's part in a round. `request` lacks its open rows and its size."""

    snapshot: Snapshot
    model: Model | None
    surrogate: Method
    strategy: Method
    why: Json
    request: Request

    def described(self) -> Json:
        """Say how its rows were chosen, as a round of one target does."""
        name = choose.surrogate_name(self.surrogate, self.model)
        details = choose.details_of(self.surrogate, self.strategy, self.why, self.model)
        return {"strategy": self.strategy.name, "surrogate": name, **details}


@dataclass(frozen=True)
class InTurns:
    """Gives each target an equal share of the batch, among the rows that lack its answer.

    Rows that earlier targets picked count as pending. The order moves on by one each `round`, so that small batches
    leave no target out.
    """

    turns: Sequence[Turn]
    round: int

    def select(self, request: Request) -> Batch:
        first = self.round % len(self.turns)
        lacking = [
            (turn, np.setdiff1d(request.open_rows, np.array(list(turn.snapshot.answers), dtype=np.int64)))
            for turn in [*self.turns[first:], *self.turns[:first]]
        ]
        # A target with too few rows for its share goes first, and leaves the rest of it to the others.
        lacking.sort(key=lambda pair: min(len(pair[1]), request.size))
        picks, taken = [], np.zeros(0, dtype=np.int64)
        for place, (turn, rows) in enumerate(lacking):
            rows, own = np.setdiff1d(rows, taken), turn.request
            if size := min(len(rows), (request.size - len(taken)) // (len(lacking) - place)):
                own = replace(own, open_rows=rows, size=size, audit_rows=request.audit_rows)
                own = replace(own, taken_rows=np.union1d(own.taken_rows, taken))
                picks.append(
                    turn.strategy.instance.select(replace(own, pending_rows=np.append(own.pending_rows, taken)))
                )
                taken = np.append(taken, np.array(picks[-1].rows, dtype=np.int64))
        return Batch([row for rows in zip_longest(*(pick.rows for pick in picks)) for row in rows if row is not None])


def play_each(
    snapshot: Snapshot, fitter: Fitter, open_rows: Positions, size: int, *, reserves: bool
) -> LabellingOutcome:
    """Grade each target's model, and choose `size` of the `open_rows`."""
    settings, started = snapshot.settings, time.perf_counter()
    device = device_for(snapshot)
    encoded, turns, grades, notes = fitter.encoded(snapshot, device), [], {}, []
    for one in snapshot.each_target:
        model = fitter.fit(one, device) if one.is_ready else None
        if model:
            grades[one.settings.target] = grade = grade_of(model, one, fitter)
            notes += new_notes(one.record.grade or {}, grade)
        strategy, why = choose.strategy_of(one, fitter)
        guide = model if needs_model(strategy.instance) else None
        request = choose.request_of(one, encoded, guide, one.open_and_taken()[1], device)
        turns.append(Turn(one, model, fitter.method(one, "surrogate"), strategy, why, request))
    fitted = time.perf_counter()

    described = {turn.snapshot.settings.target: turn.described() for turn in turns}
    names = ["+".join(dict.fromkeys(own[role] for own in described.values())) for role in ("strategy", "surrogate")]
    in_turns = Method("strategy", names[0], InTurns(turns, snapshot.next_round))
    audit_rows, batch = (
        choose.rows_by(snapshot, in_turns, turns[0].request, open_rows, size, reserves=reserves)
        if size
        else ([], Batch([]))
    )
    chosen, forecasts = _proposals(snapshot, turns, encoded, batch)
    audited = choose.random_proposals(snapshot, audit_rows, {AUDIT: True})
    for turn in turns:
        if turn.model:
            grades[turn.snapshot.settings.target][AUDIT] |= audit_predictions(turn.model, encoded, audited)[AUDIT]
    whole = with_grades(settings, snapshot.record.grade, grades) if grades else None
    if not (mixed := choose.mixed(chosen, audited, snapshot.seed("mix"))):
        return LabellingOutcome(grade=whole, notes=notes[:1])
    details = {"settings": {}, "why": {}, "diagnostics": {}, TARGETS: described, FORECASTS: forecasts}
    seconds = fitted - started, time.perf_counter() - fitted
    round = RoundRecord(snapshot.next_round, names[0], names[1], str(device), *seconds, details)
    return LabellingOutcome(round, [_with_known(snapshot, proposal) for proposal in mixed], whole, notes=notes[:1])


def _proposals(
    snapshot: Snapshot, turns: Sequence[Turn], encoded: Encoded, batch: Batch
) -> tuple[list[ProposalRecord], Json]:
    """Give the rows with each model's prediction; and by id and target, what the candidates of a blend forecast."""
    chosen = [
        replace(proposal, reason={TARGETS: {}}) for proposal in choose.proposals_of(batch, snapshot, encoded, None)
    ]
    forecasts: Json = {proposal.key: {} for proposal in chosen}
    for turn in turns:
        if turn.model and chosen:
            own = choose.proposals_of(batch, turn.snapshot, encoded, turn.model)
            told = candidate_forecasts(turn.model, encoded.features, rows_of(chosen))
            for proposal, predicted, found in zip(chosen, own, told, strict=True):
                proposal.reason[TARGETS][turn.snapshot.settings.target] = predicted.reason
                forecasts[proposal.key] |= {turn.snapshot.settings.target: found} if found else {}
    return chosen, forecasts


def _with_known(snapshot: Snapshot, proposal: ProposalRecord) -> ProposalRecord:
    """Record the answers that the row came with."""
    known = snapshot.settings.by_target(snapshot.answers.get(rows_of([proposal])[0]))
    return replace(proposal, reason=proposal.reason | {KNOWN_PART: known}) if known else proposal
