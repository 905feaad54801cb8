"""Fits a labelling campaign's model for use outside the campaign."""

from dataclasses import replace

import torch

from acquire.devices import falling_back
from acquire.errors import InputError, counted
from acquire.loops.labelling.choosing.fit import device_for, random_rows
from acquire.loops.labelling.propose import LabellingRounds
from acquire.loops.labelling.quality.grade import test_score
from acquire.loops.labelling.quality.regrade import current_grade
from acquire.loops.labelling.quality.score import quality
from acquire.loops.labelling.snapshot import Snapshot
from acquire.models.labelling_model import LabellingModel
from acquire.models.predictor import Predictor
from acquire.models.save_load import as_one_predictor, as_predictor
from acquire.notes import note


@torch.inference_mode(False)
@falling_back
def labelling_model(rounds: LabellingRounds, device_name: str | None, *, train_on_all: bool) -> Predictor:
    snapshot = rounds.snapshot()
    each = [_of_target(rounds, one, device_name, train_on_all=train_on_all) for one in snapshot.each_target]
    if not snapshot.settings.targets:
        return each[0]
    return as_one_predictor(each, [rounds.fitter.method(one, "surrogate") for one in snapshot.each_target])


def _of_target(
    rounds: LabellingRounds, snapshot: Snapshot, device_name: str | None, *, train_on_all: bool
) -> Predictor:
    fitter = rounds.fitter
    training = snapshot.answers if train_on_all else snapshot.training
    if not snapshot.can_fit(training):
        whose = f" for {snapshot.settings.target!r}" if snapshot.whole else ""
        raise InputError(f"Campaign {snapshot.record.name!r} has no model yet{whose}. Give it two different answers.")
    device, settings = device_for(snapshot, device_name), snapshot.settings
    encoded, model = fitter.encoded(snapshot, device), fitter.fit(snapshot, device, training)
    if not training:
        note("No answer has trained this model yet, so it rests on the class names or suggestions alone.")
    audit, answers = random_rows(snapshot, encoded, training)
    if train_on_all and not answers:
        note(
            f"The model also trains on {counted(len(training) - len(snapshot.training), 'audit row')}. "
            "Nothing is left to calibrate it, or to back --max-error and --coverage, and status no longer grades it."
        )
    core = LabellingModel.of(snapshot.pool, encoded.encoder, encoded.features, model, audit, answers)
    core = replace(core, schema=replace(core.schema, target=settings.target))
    about = {"task": settings.task, "labels": len(training), "audit_rows": len(answers)}
    if len(training) == len(snapshot.training):
        grade = current_grade(rounds, snapshot, model)
    else:  # Another model than the campaign's, which only test rows can grade.
        name = fitter.method(snapshot, "surrogate").name
        grade = {"surrogate": name, "labels": len(training), **test_score(model, snapshot, encoded)}
    evidence = replace(snapshot.evidence(grade), is_current=True)
    audited = [p.key for p in snapshot.audited if p.position not in training]
    about |= {"quality": quality(evidence), "against": evidence.against(audited)}
    return as_predictor(core, snapshot.record, about, fitter.method(snapshot, "surrogate"))
