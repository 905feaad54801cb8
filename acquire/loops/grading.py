"""Grades a fitted model, so that `status` need not. `quality` describes a grade."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from acquire.evaluation.bounds import risk_of_look, share_at_least
from acquire.evaluation.metrics import kappa
from acquire.loops.fitting import Encoded
from acquire.loops.quality import RISK, Score, latest_score, score_of
from acquire.loops.snapshot import Snapshot
from acquire.loops.stored import rows_of
from acquire.loops.tally import AUDIT
from acquire.models.fitted import Model
from acquire.seeds import derive_seed
from acquire.storage.records import Json, ProposalRecord

_PROBE_ROWS = 1000
# Two fits are compared, and a goal is looked at again, once the answers have grown by this factor.
_GROWTH = 1.15
_LEAST_NEW_LABELS = 10
_LEAST_ROWS_FOR_RMSE = 30


def grade_of(model: Model, snapshot: Snapshot, encoded: Encoded) -> Json:
    before = snapshot.record.grade or {}
    grade: Json = {"labels": len(snapshot.training), "version": snapshot.version}
    grade |= _churn(model, snapshot, encoded, before) | audit_predictions(model, encoded, snapshot.audited)
    if snapshot.test and encoded.test is not None:
        grade["test"] = asdict(score_of(model.predict(encoded.test), snapshot.test.labels.to_pylist()))
    score = latest_score(grade, snapshot.proposals, snapshot.settings.target)
    look = _look(score, snapshot, before.get("look"))
    return (
        grade
        | {"metrics": score.metrics if score else {}, "interval": score and list(score.bounds(RISK / 2))}
        | ({"look": look} if look else {})
    )


def audit_predictions(model: Model, encoded: Encoded, audited: Sequence[ProposalRecord]) -> Json:
    predictions = model.predict(encoded.features, np.array(rows_of(audited), dtype=np.int64))
    return {AUDIT: {proposal.key: found for proposal, found in zip(audited, predictions, strict=True)}}


def _look(score: Score | None, snapshot: Snapshot, last: Json | None) -> Json | None:
    """Each look spends some of the risk. When to look never depends on the score."""
    goal, answers = snapshot.settings.until, len(snapshot.answers)
    if goal is None or score is None:
        return last
    if last and answers < _GROWTH * last["answers"] and score.rows < _GROWTH * last["rows"]:
        return last
    number = last["number"] + 1 if last else 1
    risk = risk_of_look(number, RISK)
    is_accuracy = score.metric == "accuracy"
    if share_at_least(score.rows, score.rows, risk) < goal if is_accuracy else score.rows < _LEAST_ROWS_FOR_RMSE:
        return last  # Even a perfect score would not show it.
    return {"number": number, "answers": answers, "rows": score.rows, "bound": score.bounds(risk)[not is_accuracy]}


def _churn(model: Model, snapshot: Snapshot, encoded: Encoded, before: Json) -> Json:
    """`probe` has an earlier fit's predictions for a sample of the pool, and `churn` how far the last ones moved."""
    probe, labels = before.get("probe"), len(snapshot.training)
    if probe and labels < max(_GROWTH * probe["labels"], probe["labels"] + _LEAST_NEW_LABELS):
        return {key: before[key] for key in ("probe", "churn") if key in before}

    def predicted(rows: int) -> list[Any]:
        random = np.random.default_rng(derive_seed(snapshot.record.seed, "probe"))
        sample = np.sort(random.choice(rows, min(rows, _PROBE_ROWS), replace=False))
        return [found["prediction"] for found in model.predict(encoded.features, sample)]

    now = predicted(len(snapshot.pool))
    found: Json = {"probe": {"labels": labels, "rows": len(snapshot.pool), "predictions": now}}
    if probe:
        old, new = probe["predictions"], now if probe["rows"] == len(snapshot.pool) else predicted(probe["rows"])
        if snapshot.settings.task == "classify":
            share, agreement = float(np.mean(np.array(old) != np.array(new))), kappa(old, new)
            beyond_chance = None if agreement is None else 1 - agreement
        else:
            share = beyond_chance = float(np.sqrt(np.mean(np.subtract(new, old) ** 2)) / (np.std(new) or 1))
        found["churn"] = {"from": probe["labels"], "to": labels, "share": share, "beyond_chance": beyond_chance}
    return found
