"""From a pool and a name to a campaign, new or carried on."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from acquire.data import digits
from acquire.data.intake import Rows, read_source
from acquire.errors import InputError
from acquire.loops.carrying_on import carry_on
from acquire.loops.creation import create_campaign
from acquire.loops.labelling import LabellingCampaign
from acquire.loops.lookup import all_campaigns, find_campaign
from acquire.loops.options import Changes, Fixed
from acquire.loops.stored import StoredCampaign
from acquire.notes import held_notes, inform
from acquire.storage.database import Database, Location

_LONGEST_NAME = 200


def open_campaign(
    db: Location, name: str | None, pool: Rows | None, test: Rows | None, fixed: Fixed, changes: Changes
) -> LabellingCampaign:
    database = Database(db)
    name = _default_name(pool) if name is None else _checked_name(name)
    existing = {record.name: record for record in all_campaigns(database)}.get(name)
    expected = [fixed.target or "label", fixed.id or "id"]
    if existing is None:
        with held_notes():
            if pool is None:
                pool, test, fixed = _demo(test, fixed, changes)
            test_source = None if test is None else read_source(test, expected)
            id = create_campaign(database, name, read_source(pool, expected), test_source, fixed, changes)
        if id is not None:
            return LabellingCampaign(StoredCampaign(database, id), name, changes.supplied())
    stored = StoredCampaign(database, find_campaign(database, name).id)
    with held_notes():
        carry_on(stored, changes, fixed, pool, test)
    return LabellingCampaign(stored, name, changes.supplied())


def resume_campaign(db: Location, name: str | None, changes: Changes) -> LabellingCampaign:
    database = Database(db)
    record = find_campaign(database, name)
    stored = StoredCampaign(database, record.id)
    carry_on(stored, changes)
    return LabellingCampaign(stored, record.name, changes.supplied())


def _default_name(pool: Rows | None) -> str:
    if pool is None:
        return "digits"
    if not isinstance(pool, str | PathLike):
        return "pool"
    path = Path(pool)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _checked_name(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise InputError(f"--name {name[:40]!r} will not do. Give 1 to {_LONGEST_NAME} printable characters.")
    return name


def _demo(test: Rows | None, fixed: Fixed, changes: Changes) -> tuple[Rows, Rows, Fixed]:
    if test is not None or fixed.target or fixed.id or fixed.ignore or changes.labeller:
        raise InputError(
            "POOL is missing. Name the file of rows to label, as in `acquire run pool.csv --target label`."
        )
    inform("No POOL was given, so this simulates on scikit-learn's bundled digits, with a test split held out.")
    return *digits.digits_pool_and_test(), replace(fixed, target=digits.TARGET, simulate=True)
