"""Implements `evaluate` for what is fitted already: a campaign's model, or an exported one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.data.pools.pool import Part
from acquire.devices import falling_back
from acquire.encoders.embedding_cache import Cache
from acquire.errors import InputError, counted
from acquire.loops.labelling.campaign import LabellingCampaign
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import rows_of
from acquire.models.labelling_model import LabellingModel
from acquire.models.predictor import Predictor
from acquire.models.several_targets import SeveralPredictor
from acquire.notes import held_notes, note
from acquire.storage.records import Json
from acquire.studies.evaluate import assessed, subject, summary
from acquire.studies.test_set import TestSetReader


@falling_back
def evaluate_campaign(campaign: Any, reader: TestSetReader, device: str | None, target: str | None) -> Json:
    if not isinstance(campaign, LabellingCampaign):
        raise InputError(f"evaluate takes a labelling campaign, and {campaign.name!r} is none. See `acquire report`.")
    return evaluate_model(campaign.model(device=device), reader, Snapshot.of(campaign._stored), target)


def evaluate_model(predictor: Predictor, reader: TestSetReader, snapshot: Snapshot | None, target: str | None) -> Json:
    """Grade a fitted model. Without test rows it uses the campaign's own, which calibrated it, so raw figures lead."""
    if isinstance(predictor, SeveralPredictor):
        if target is None or reader.test is None:
            raise InputError("This model has several targets. Name one with --target, and give --test.")
        predictor = predictor[target]
    core, about = predictor._core, predictor.about
    if not isinstance(core, LabellingModel):
        raise InputError("evaluate takes a labelling campaign's model. For tuning, see `acquire report`.")
    schema = replace(core.schema, target=target) if target and reader.test is not None else core.schema
    settings = LabellingSettings(schema=vars(schema), task=about["task"], folder=".")
    with held_notes():
        own = None if reader.test is not None else _own_rows(snapshot)
        read = reader.read(schema, Part({}, core.spellings), settings, core.classes or [], own)
    test_set = read.test_set(core.encoder, Cache.of_user(), core.model.device)
    temperature = None if own or core.calibration.temperature[0] == 1 else float(core.calibration.temperature[0])
    result = {"surrogate": about["surrogate"], **assessed(core.model, temperature, test_set)}
    names = subject(f"campaign {about['campaign']}", read.name, settings.target)
    return names | summary(about["task"], test_set, [result], about["labels"])


def _own_rows(snapshot: Snapshot | None) -> Part:
    if snapshot and snapshot.test:
        return snapshot.test.parts[0]
    rows = sorted(set(rows_of(snapshot.audited)) & set(snapshot.answers)) if snapshot else []
    if not snapshot or not (rows := [row for row in rows if row < len(snapshot.pool.parts[0])]):
        raise InputError("There are no randomly drawn rows to grade this model by. Give some with --test.")
    evidence = snapshot.evidence()
    if later := len(evidence.audited) - len(rows):
        note(f"Left out {counted(later, 'audit row')} from rows that were added later. `acquire status` counts them.")
    if against := evidence.against(evidence.audited):
        note(f"The {against} answered the audit rows, so every figure is of agreement with the {against}.")
    part, answers = snapshot.pool.parts[0].take(np.array(rows)), [str(snapshot.answers[row]) for row in rows]
    return replace(part, columns={**part.columns, snapshot.settings.target: pa.array(answers, pa.large_string())})
