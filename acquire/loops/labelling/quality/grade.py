"""Grades a fitted model, so that `status` need not. `score` describes a grade."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from acquire.evaluation.confidence_bounds import risk_of_look
from acquire.evaluation.metrics import sign_of
from acquire.evaluation.near_copies import share_of_near_copies
from acquire.loops.core.reasons import AUDIT
from acquire.loops.labelling.choosing.fit import Encoded, Fitter, test_answers
from acquire.loops.labelling.groups import effective_groups, group_numbers
from acquire.loops.labelling.quality.finishing import DRAWN, EXPECTED
from acquire.loops.labelling.quality.goals import ModelGoal, goal_of, is_of_same_model
from acquire.loops.labelling.quality.score import RISK, quality
from acquire.loops.labelling.quality.stopping import SLOWED
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import rows_of
from acquire.models.fitted import Model
from acquire.seeds import derive_seed
from acquire.storage.records import Json, ProposalRecord
from acquire.strategies.base import is_search
from acquire.tasks.base import Score

_PROBE_ROWS = 1000
# Two fits are compared, and a goal is looked at again, once the answers have grown by this factor.
_GROWTH = 1.15
_LEAST_NEW_LABELS = 10
_GRADED_FOR_COPIES, _SAMPLE_FOR_COPIES, _TRAINING_FOR_COPIES = 100, 500, 5000


def grade_of(model: Model, snapshot: Snapshot, fitter: Fitter, *, may_look: bool = True) -> Json:
    """Grade the snapshot's own model. With `may_look`, it is held against the goal if that is due."""
    before, encoded = snapshot.record.grade or {}, fitter.encoded(snapshot, model.device)
    grade: Json = {
        "surrogate": fitter.method(snapshot, "surrogate").name,
        "labels": len(snapshot.training),
        "version": snapshot.version,
        "setup": snapshot.setup,
        "is_search": is_search(fitter.method(snapshot, "strategy").instance),
        "near_copies": 0.0 if snapshot.settings.group else _near_copies(snapshot, encoded),
    }
    grade |= _churn(model, snapshot, encoded, before) | audit_predictions(model, encoded, snapshot.audited)
    grade |= test_score(model, snapshot, encoded) | {
        key: before[key] for key in ("look", DRAWN, EXPECTED) if key in before
    }
    evidence = snapshot.evidence(grade)
    if (score := evidence.score) is None:
        return grade | {"metrics": {}, "interval": None, "unsupported": {}}
    if may_look and (look := _look(score.by_group(), snapshot, grade)):
        grade["look"] = look
    graded = quality(evidence) or {}
    grade |= {"interval": graded["interval"], "against": graded["against"]}
    return grade | {"metrics": score.metrics, "unsupported": evidence.unsupported}


def test_score(model: Model, snapshot: Snapshot, encoded: Encoded) -> Json:
    if not snapshot.test or encoded.test is None or not (answers := test_answers(snapshot)):
        return {}
    rows, column = np.array(list(answers), dtype=np.int64), snapshot.settings.group
    score = snapshot.settings.target_task.score(model.predict(encoded.test, rows), list(answers.values()))
    groups = effective_groups(group_numbers(snapshot.test, column)[rows]) if column else None
    return {"test": asdict(replace(score, groups=groups))}


def audit_predictions(model: Model, encoded: Encoded, audited: Sequence[ProposalRecord]) -> Json:
    predictions = model.predict(encoded.features, np.array(rows_of(audited), dtype=np.int64))
    return {AUDIT: {proposal.key: found for proposal, found in zip(audited, predictions, strict=True)}}


def _look(score: Score, snapshot: Snapshot, grade: Json) -> Json | None:
    """Bound the score anew, if that is due. Each look spends some of the risk.

    One is due when the answers have grown, or when the goal was shown only for a model that has since changed.
    """
    goal, answers, last = goal_of(snapshot.settings), len(snapshot.answers), grade.get("look")
    if not isinstance(goal, ModelGoal):
        return None
    if last and answers < _GROWTH * last["answers"] and score.rows < _GROWTH * last["rows"]:  # noqa: SIM102
        if is_of_same_model(grade) or not goal.is_reached_by(last["bound"]):
            return None
    number = last["number"] + 1 if last else 1
    task, risk = snapshot.settings.target_task, risk_of_look(number, RISK)
    if not task.can_show(goal.value, score.rows, risk):
        return None
    low, high = task.bounds(score, risk)
    look = {
        "number": number,
        "answers": answers,
        "rows": score.rows,
        "bound": low if sign_of(task.metric) > 0 else high,
    }
    return look | {"version": grade["version"], "setup": grade["setup"]}


def _near_copies(snapshot: Snapshot, encoded: Encoded) -> float:
    random = np.random.default_rng(derive_seed(snapshot.record.seed, "copies"))

    def some(features: Any, rows: Sequence[int] | int, most: int) -> torch.Tensor:
        count = rows if isinstance(rows, int) else len(rows)
        return torch.from_numpy(features[np.sort(random.choice(rows, min(count, most), replace=False))]).flatten(1)

    if snapshot.test and encoded.test is not None:
        graded = some(encoded.test, len(snapshot.test), _GRADED_FOR_COPIES)
    elif snapshot.audited:
        graded = some(encoded.features, rows_of(snapshot.audited), _GRADED_FOR_COPIES)
    else:
        return 0.0
    if not snapshot.training:
        return 0.0
    training = some(encoded.features, list(snapshot.training), _TRAINING_FOR_COPIES)
    return share_of_near_copies(graded, training, some(encoded.features, len(snapshot.pool), _SAMPLE_FOR_COPIES))


def _churn(model: Model, snapshot: Snapshot, encoded: Encoded, before: Json) -> Json:
    """`probe` has an earlier fit's predictions for a sample of the pool, and `churn` how far the last ones moved."""
    probe, labels = before.get("probe"), len(snapshot.training)

    def predicted(rows: int) -> list[Any]:
        random = np.random.default_rng(derive_seed(snapshot.record.seed, "probe"))
        sample = np.sort(random.choice(rows, min(rows, _PROBE_ROWS), replace=False))
        return [found["prediction"] for found in model.predict(encoded.features, sample)]

    def churn_to(new: list[Any]) -> Json:
        share, beyond_chance = snapshot.settings.target_task.churn(before["probe"]["predictions"], new)
        return {"from": before["probe"]["labels"], "to": labels, "share": share, "beyond_chance": beyond_chance}

    if probe and labels < max(_GROWTH * probe["labels"], probe["labels"] + _LEAST_NEW_LABELS):
        kept: Json = {key: before[key] for key in ("probe", "churn") if key in before}
        # Corrections change a model without adding labels, so advice to slow down or stop is checked at every fit.
        if (change := kept.get("churn", {}).get("beyond_chance")) is not None and change < SLOWED:
            since = churn_to(predicted(probe["rows"]))
            if since["beyond_chance"] is None or since["beyond_chance"] > change:
                kept["churn"] = since
        return kept
    now = predicted(len(snapshot.pool))
    found: Json = {"probe": {"labels": labels, "rows": len(snapshot.pool), "predictions": now}}
    if probe:
        found["churn"] = churn_to(now if probe["rows"] == len(snapshot.pool) else predicted(probe["rows"]))
    return found
