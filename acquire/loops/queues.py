"""A person's rows as the labelling page shows them. Nothing here fits a model."""

import io
from collections.abc import Sequence

import numpy as np

from acquire.data.cells import cell_text
from acquire.data.encoding import image_shape
from acquire.data.pool import Pool
from acquire.loops import labelling_reports, people
from acquire.loops.stored import StoredCampaign, rows_of
from acquire.loops.tally import AUDIT
from acquire.storage.backend import retried
from acquire.storage.records import Json, ProposalRecord

HOLD = 3600.0
LOW_WATER = 0.75
"""The next batch is fitted while this share of one is still to be answered."""

_MOST_ITEMS, _MOST_CELLS, _LONGEST_TEXT, _UNDOABLE = 40, 200, 20_000, 50
_LARGEST_SIDE, _SMALL_SIDE = 1200, 256


@retried
def queue_of(stored: StoredCampaign, name: str, *, with_guesses: bool) -> Json:
    """`version` changes with anything that could let more rows be asked for."""
    with stored.database.read() as store:
        person, pool = people.person_named(store, stored.id, name), stored.pool(store)
        held = people.held_by(store, stored.id, person)
        status, classes = labelling_reports.status(store, stored.id), stored.classes_in_use(store)
        settings, undoable = stored.settings(store), store.latest_by(stored.id, person, _UNDOABLE)
    version = [status[key] for key in ("rounds", "budget", "rows", "done", "skipped")]
    version.append(sum(person["pending"] for person in status["people"].values()))
    return {
        "items": _items(pool, held[:_MOST_ITEMS], with_guesses),
        "held": len(held),
        "undoable": undoable,
        "classes": None if settings.task == "regress" else settings.classes or classes,
        "is_closed": bool(settings.classes),
        "mine": status["people"].get(person, {}).get("answers", 0),
        "version": version,
        **{key: status[key] for key in ("done", "budget", "batch", "state")},
    }


@retried
def adopt(stored: StoredCampaign, name: str) -> int | None:
    """Takes up to a batch of the pending rows that were handed to nobody. None if the person has enough already."""
    with stored.database.write() as store:
        person, size = people.person_named(store, stored.id, name), stored.settings(store).batch
        if len(people.held_by(store, stored.id, person)) > LOW_WATER * size:
            return None
        assigned = {assignment.key for assignment in store.assignments(stored.id)}
        free = [
            p.key
            for p in store.proposals(stored.id)
            if p.state == "pending" and p.holder is None and p.key not in assigned
        ]
        people.Asker(person, HOLD).take(store, stored.id, free[:size])
    return len(free[:size])


@retried
def picture_of(stored: StoredCampaign, id: str, column: str) -> tuple[bytes, str] | None:
    """Drawn afresh, so that no byte of a file reaches a browser as it is; and its media type."""
    from PIL import Image

    with stored.database.read() as store:
        pool = stored.pool(store)
    shape = image_shape(pool.schema.shape or ())
    if (row := pool.position(id)) is None or not (shape or pool.schema.kinds.get(column) == "image"):
        return None
    if shape:
        values = np.nan_to_num(pool.array_rows(np.array([row]))).reshape(pool.schema.shape or ())
        values = values.transpose(1, 2, 0) if values.shape == shape else values.reshape(*shape[1:], -1)
        levels = (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
        picture = Image.fromarray(levels[..., :3] if shape[0] >= 3 else levels[..., 0])
    else:
        picture = pool.images(column, np.array([row]))[0].open()
    picture.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    format, buffer = "png" if max(picture.size) <= _SMALL_SIDE else "jpeg", io.BytesIO()
    picture.save(buffer, format, quality=90)
    return buffer.getvalue(), f"image/{format}"


def _items(pool: Pool, proposals: Sequence[ProposalRecord], with_guesses: bool) -> list[Json]:
    kinds, rows = pool.schema.kinds, rows_of(proposals)
    if image_shape(pool.schema.shape or ()):
        columns, kinds = {"picture": [""] * len(rows)}, {"picture": "image"}
    else:
        columns = {
            n: [cell_text(c)[:_LONGEST_TEXT] for c in cells]
            for n, cells in list(pool.cells(rows, typed=False).items())[:_MOST_CELLS]
        }

    def guess(reason: Json) -> Json | None:
        is_shown = with_guesses and AUDIT not in reason and "prediction" in reason
        return {key: reason.get(key) for key in ("prediction", "confidence", "interval")} if is_shown else None

    return [
        {
            "id": proposal.key,
            "cells": [
                [name, kinds.get(name), "" if kinds.get(name) == "image" else cells[row]]
                for name, cells in columns.items()
            ],
            "guess": guess(proposal.reason),
        }
        for row, proposal in enumerate(proposals)
    ]
