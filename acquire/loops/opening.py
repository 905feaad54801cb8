"""From a pool and a name to a campaign, new or carried on."""

from collections.abc import Mapping
from dataclasses import replace

from acquire.data import digits
from acquire.data.intake import Rows, read_source
from acquire.errors import InputError
from acquire.loops.carrying_on import carry_on
from acquire.loops.creation import create_campaign
from acquire.loops.labelling import LabellingCampaign
from acquire.loops.labelling_settings import KIND
from acquire.loops.lookup import campaign_name, campaign_named, find_campaign
from acquire.loops.options import Changes, Fixed
from acquire.loops.stored import StoredCampaign
from acquire.notes import held_notes, inform
from acquire.storage.database import Database, Location
from acquire.storage.records import CampaignRecord


def open_campaign(
    db: Location, name: str | None, pool: Rows | None, beside: Mapping[str, Rows], fixed: Fixed, changes: Changes
) -> LabellingCampaign:
    """`beside` may have `test` rows and `targets`."""
    database = Database(db)
    name = campaign_name(name, pool, "digits" if pool is None else "pool")
    if campaign_named(database, name, KIND) is None:
        with held_notes():
            if pool is None:
                pool, test, fixed = _demo(beside.get("test"), fixed, changes)
                beside = {**beside, "test": test}
            source = read_source(pool, fixed.expected_columns(), changes.class_names())
            sources = {role: read_source(rows, fixed.expected_columns()) for role, rows in beside.items()}
            id = create_campaign(database, name, source, sources, fixed, changes)
        if id is not None:
            return LabellingCampaign(StoredCampaign(database, id), name, changes.supplied())
    stored = StoredCampaign(database, find_campaign(database, name).id)
    with held_notes():
        carry_on(stored, changes, fixed, pool, beside)
    return LabellingCampaign(stored, name, changes.supplied())


def resume_campaign(database: Database, record: CampaignRecord, changes: Changes) -> LabellingCampaign:
    stored = StoredCampaign(database, record.id)
    carry_on(stored, changes)
    return LabellingCampaign(stored, record.name, changes.supplied())


def _demo(test: Rows | None, fixed: Fixed, changes: Changes) -> tuple[Rows, Rows, Fixed]:
    if test is not None or fixed.target or fixed.id or fixed.ignore or changes.labeller:
        raise InputError(
            "POOL is missing. Name the file of rows to label, as in `acquire run pool.csv --target label`."
        )
    inform("No POOL was given, so this simulates on scikit-learn's bundled digits, with a test split held out.")
    return *digits.digits_pool_and_test(), replace(fixed, target=digits.TARGET, simulate=True)
