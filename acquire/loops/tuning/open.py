"""Opens a tuning campaign, new or stored."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from acquire.errors import InputError
from acquire.loops.core.lookup import campaign_name, campaign_named, find_campaign
from acquire.loops.tuning.campaign import TuningCampaign
from acquire.loops.tuning.create import SpaceSource, create
from acquire.loops.tuning.options import Setup, TuningChanges
from acquire.loops.tuning.reopen import reopen
from acquire.loops.tuning.settings import KIND
from acquire.loops.tuning.stored import StoredTuning
from acquire.notes import held_notes
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord


def open_tuning(
    database: Database, name: str | None, source: SpaceSource, setup: Setup, changes: TuningChanges
) -> TuningCampaign:
    if not isinstance(source, str | os.PathLike | Mapping | pd.DataFrame):
        raise InputError(f"The space is a {type(source).__name__}. Give a dict, a DataFrame, or the path of either.")
    name = campaign_name(name, source, "space" if isinstance(source, Mapping) else "table")
    with held_notes():
        if not campaign_named(database, name, KIND) and (created := create(database, name, source, setup, changes)):
            return TuningCampaign(created, changes)
    stored = StoredTuning(database, find_campaign(database, name).id)
    with held_notes():
        reopen(stored, changes, source, setup)
    return TuningCampaign(stored, changes)


def resume(database: Database, record: CampaignRecord, given: Mapping[str, Any]) -> TuningCampaign:
    stored, changes = StoredTuning(database, record.id), TuningChanges.for_campaign(record, given)
    reopen(stored, changes)
    return TuningCampaign(stored, changes)
