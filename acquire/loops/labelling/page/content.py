"""Gives a row's own cells and pictures, as the page shows them."""

import io
from collections.abc import Sequence

import numpy as np

from acquire.data.cells.text import cell_text
from acquire.data.pools.pool import Pool
from acquire.encoders.tabular import image_shape
from acquire.storage.records import Json

_MOST_CELLS, _LONGEST_TEXT = 200, 20_000
_FITTED_SIDE, _ZOOMED_SIDE, _SMALL_SIDE = 1200, 8000, 256


def contents_of(pool: Pool, ids: Sequence[str], *, is_whole: bool = False) -> dict[str, Json]:
    """Return, by id, a row's `cells`, each a name, a kind and a text; and how much of the row was `cut`."""
    if image_shape(pool.schema.shape or ()):
        return {id: {"cells": [["picture", "image", ""]], "cut": {"characters": 0, "columns": 0}} for id in ids}
    rows = {id: row for id in ids if (row := pool.position(id)) is not None}
    columns = list(pool.cells(list(rows.values()), typed=False).items()) if rows else []
    most, longest = (None, None) if is_whole else (_MOST_CELLS, _LONGEST_TEXT)
    kinds, found = pool.schema.kinds, {}
    for place, id in enumerate(rows):
        texts = {name: "" if kinds.get(name) == "image" else cell_text(cells[place]) for name, cells in columns[:most]}
        characters = sum(len(text) - len(text[:longest]) for text in texts.values())
        found[id] = {
            "cells": [[name, kinds.get(name), _cut(text, longest)] for name, text in texts.items()],
            "cut": {"characters": characters, "columns": len(columns) - len(texts)},
        }
    return found


def _cut(text: str, longest: int | None) -> str:
    return text if longest is None or len(text) <= longest else f"{text[:longest]} […]"


def picture_of(pool: Pool, id: str, column: str, *, is_zoomed: bool) -> tuple[bytes, str] | None:
    """Draw a picture afresh, so that no byte of a file reaches a browser as it is. Also returns its media type."""
    from PIL import Image

    shape, side = image_shape(pool.schema.shape or ()), _ZOOMED_SIDE if is_zoomed else _FITTED_SIDE
    if (row := pool.position(id)) is None or not (shape or pool.schema.kinds.get(column) == "image"):
        return None
    if shape:
        values = np.nan_to_num(pool.array_rows(np.array([row]))).reshape(pool.schema.shape or ())
        values = values.transpose(1, 2, 0) if values.shape == shape else values.reshape(*shape[1:], -1)
        levels = (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
        picture = Image.fromarray(levels[..., :3] if shape[0] >= 3 else levels[..., 0])
    else:
        picture = pool.images(column, np.array([row]))[0].open(least_side=None if is_zoomed else side // 2)
    picture.thumbnail((side, side))
    format, buffer = "png" if max(picture.size) <= _SMALL_SIDE else "jpeg", io.BytesIO()
    picture.save(buffer, format, quality=90)
    return buffer.getvalue(), f"image/{format}"
