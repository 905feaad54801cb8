"""From a pool and a name to a campaign, new or carried on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acquire.data.cells.locale import reading
from acquire.data.pools import demo
from acquire.data.pools.build import Rows, read_source
from acquire.errors import InputError
from acquire.loops.core.lookup import campaign_name, campaign_named, find_campaign
from acquire.loops.labelling.answering.wild_answers import wild_answer_notes
from acquire.loops.labelling.campaign import LabellingCampaign
from acquire.loops.labelling.create import create
from acquire.loops.labelling.options import Changes, Fixed
from acquire.loops.labelling.reopen import reopen
from acquire.loops.labelling.settings import KIND
from acquire.loops.labelling.stored import StoredLabelling
from acquire.notes import held_notes, inform, note
from acquire.storage.database import Database, Location
from acquire.storage.records import CampaignRecord


def open_labelling(
    db: Location, name: str | None, pool: Rows | None, extra_rows: Mapping[str, Rows], fixed: Fixed, changes: Changes
) -> LabellingCampaign:
    """`extra_rows` may have `test` rows and `targets`."""
    database = Database(db)
    name = campaign_name(name, pool, "digits" if pool is None else "pool")
    if campaign_named(database, name, KIND) is None:
        with held_notes():
            if pool is None:
                pool, test, fixed = _demo(extra_rows.get("test"), fixed, changes)
                extra_rows = {**extra_rows, "test": test}
            with reading(sheet=fixed.sheet):
                source = read_source(pool, fixed.expected_columns(), [] if fixed.targets[1:] else changes.class_names())
            sources = {role: read_source(rows, fixed.expected_columns()) for role, rows in extra_rows.items()}
            id = create(database, name, source, sources, fixed, changes)
        if id is not None:
            stored = StoredLabelling(database, id)
            for text in wild_answer_notes(stored).values():
                note(text)
            return LabellingCampaign(stored, changes.method_objects())
    stored = StoredLabelling(database, find_campaign(database, name).id)
    with held_notes():
        reopen(stored, changes, fixed, pool, extra_rows)
    return LabellingCampaign(stored, changes.method_objects())


def resume(database: Database, record: CampaignRecord, given: Mapping[str, Any]) -> LabellingCampaign:
    stored, changes = StoredLabelling(database, record.id), Changes.for_campaign(record, given)
    reopen(stored, changes)
    return LabellingCampaign(stored, changes.method_objects())


def _demo(test: Rows | None, fixed: Fixed, changes: Changes) -> tuple[Rows, Rows, Fixed]:
    if test is not None or fixed.target or fixed.id or fixed.ignore or changes.labeller:
        raise InputError(
            "POOL is missing. Name the file of rows to label, as in `acquire run pool.csv --target label`."
        )
    inform("No POOL was given, so this simulates on scikit-learn's bundled digits, with a test split held out.")
    return *demo.digits_pool_and_test(), replace(fixed, targets=[demo.TARGET], simulate=True)
