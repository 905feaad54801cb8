"""The work of a labelling round, from a snapshot of the campaign: fit, grade, choose. Nothing is stored here."""

import time
from dataclasses import replace

import numpy as np
import torch

from acquire.devices import falling_back
from acquire.errors import counted
from acquire.loops.core.budget import budget_left
from acquire.loops.core.reasons import AUDIT, BY_WEIGHT, FORECASTS, SEARCH
from acquire.loops.labelling.choosing import choose
from acquire.loops.labelling.choosing.fit import Fitter, device_for
from acquire.loops.labelling.choosing.outcome import LabellingOutcome, new_notes
from acquire.loops.labelling.quality.audit import overtaken
from acquire.loops.labelling.quality.goals import goal_of, is_goal_met
from acquire.loops.labelling.quality.grade import audit_predictions, grade_of
from acquire.loops.labelling.quality.random_rows import RandomRows, given_up_check
from acquire.loops.labelling.several.round import play_each
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import rows_of
from acquire.models.candidate_forecasts import candidate_forecasts
from acquire.registry import Method
from acquire.storage.records import RoundRecord
from acquire.strategies.base import is_search, needs_model
from acquire.strategies.pool.likeliest import Likeliest
from acquire.strategies.pool.random import Random


@torch.inference_mode(False)  # The caller's own model may be in it.
@falling_back
def play(snapshot: Snapshot, fitter: Fitter) -> LabellingOutcome:
    settings, before = snapshot.settings, snapshot.evidence()
    open_rows, taken_rows = snapshot.open_and_taken()
    left = 0 if is_goal_met(before) else budget_left(snapshot.record.budget, snapshot.proposals)
    size = min(settings.batch, len(open_rows), len(open_rows) if left is None else left)
    if goal := goal_of(settings):
        size = min(size, goal.most_to_ask(before))
    if closed := given_up_check(snapshot, open_rows, size):
        outcome = play(replace(snapshot, last_check=closed), fitter)
        return replace(outcome, tallies=[closed, *outcome.tallies])
    reserves = not size or not (settings.has_suggestions or is_search(fitter.method(snapshot, "strategy").instance))
    if joined := overtaken(snapshot, open_rows, size, reserves=reserves):
        proposals = [replace(p, reason=joined.get(p.key, p.reason)) for p in snapshot.proposals]
        outcome, rows = play(replace(snapshot, proposals=proposals), fitter), counted(len(joined), "earlier pick")
        notes = [f"To stay a fair sample, the larger audit takes over {rows}, which no longer train the model."]
        return replace(outcome, joined=joined, notes=outcome.notes + (notes if reserves else []))
    if not (is_due := snapshot.needs_grading) and not size:
        return LabellingOutcome()
    if settings.targets:
        return play_each(snapshot, fitter, open_rows, size, reserves=reserves)

    surrogate, (strategy, why) = fitter.method(snapshot, "surrogate"), choose.strategy_of(snapshot, fitter)
    device = device_for(snapshot)
    encoded = fitter.encoded(snapshot, device)
    model, grade, fit_seconds = None, None, 0.0
    if snapshot.is_ready and (is_due or needs_model(strategy.instance) or settings.audit or settings.until):
        started = time.perf_counter()
        model = fitter.fit(snapshot, device)
        fit_seconds = time.perf_counter() - started
        grade = grade_of(model, snapshot, fitter)
    notes = new_notes(before.grade, grade)
    if not size or (grade and is_goal_met(snapshot.evidence(grade))):
        return LabellingOutcome(grade=grade, notes=notes)

    started = time.perf_counter()
    request = choose.request_of(
        snapshot, encoded, model if needs_model(strategy.instance) else None, taken_rows, device
    )
    random = RandomRows.draw(snapshot, model, encoded.features, open_rows, size, grade or {})
    drawn = random.by_weight
    request = replace(request, audit_rows=np.array(drawn, dtype=np.int64))
    others = np.setdiff1d(open_rows, drawn) if drawn else open_rows
    audit_rows, batch = choose.rows_by(snapshot, strategy, request, others, size - len(drawn), reserves=reserves)
    seconds = fit_seconds, time.perf_counter() - started
    chosen = choose.proposals_of(batch, snapshot, encoded, model)
    if _counts_for_recall(snapshot, strategy):
        chosen = [replace(proposal, reason=proposal.reason | {SEARCH: settings.find}) for proposal in chosen]
    audited = choose.random_proposals(snapshot, audit_rows, {AUDIT: True})
    weighted = choose.random_proposals(snapshot, drawn, {AUDIT: True, BY_WEIGHT: True})
    if not chosen and not audited and not weighted:
        return LabellingOutcome(grade=grade)
    details = choose.details_of(surrogate, strategy, why, model)
    if model and grade:
        grade |= random.kept_in_grade()
        grade[AUDIT] |= audit_predictions(model, encoded, audited)[AUDIT]
        if model.parts:
            told = candidate_forecasts(model, encoded.features, rows_of(chosen))
            details[FORECASTS] = {proposal.key: found for proposal, found in zip(chosen, told, strict=True)}
    name = choose.surrogate_name(surrogate, model)
    round = RoundRecord(snapshot.next_round, strategy.name, name, str(device), *seconds, details)
    mixed = choose.mixed(chosen, audited + weighted, snapshot.seed("mix"))
    return LabellingOutcome(round, mixed, grade, notes=notes, tallies=random.tallies(audit_rows, batch.rows))


def _counts_for_recall(snapshot: Snapshot, strategy: Method) -> bool:
    """Whether this round's picks should hold finds at least as often as random rows do."""
    is_ranked = isinstance(strategy.instance, Likeliest) and snapshot.can_search
    return snapshot.settings.find is not None and (is_ranked or isinstance(strategy.instance, Random))
