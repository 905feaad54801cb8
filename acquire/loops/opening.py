"""From a pool and a name to a campaign, new or carried on."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from acquire.data import digits
from acquire.data.intake import Rows, Source, read_source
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
    with held_notes() as notes:
        name = _default_name(pool) if name is None else _checked_name(name)
        existing = {record.name: record for record in all_campaigns(database)}.get(name)
        if pool is None and existing is None:
            pool, test, fixed = _demo(test, fixed, changes)
        stored_names = [existing.settings["schema"][key] for key in ("target", "id_column")] if existing else []
        expected = [column for column in (fixed.target, fixed.id or "id", *stored_names) if column]
        source, test_source = (None if rows is None else read_source(rows, expected) for rows in (pool, test))
        id = None
        if existing is None:
            assert isinstance(source, Source)
            id = create_campaign(database, name, source, test_source, fixed, changes)
        stored = StoredCampaign(database, id or find_campaign(database, name).id)
        if id is None:
            notes.clear()  # They were given when the campaign was created.
            carry_on(stored, changes, fixed, source, test_source)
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
