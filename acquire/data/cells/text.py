"""Converts cells to text. Ids and labels are text whatever the file's own types, and are kept as typed."""

import datetime
import json
import unicodedata
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Column: TypeAlias = pa.Array


def cell_text(value: object) -> str:
    if isinstance(value, str):
        # Half of a surrogate pair, as in a cut-off emoji, has no UTF-8 form.
        return unicodedata.normalize("NFC", value.strip().encode(errors="replace").decode())
    if isinstance(value, bytes):
        return cell_text(value.decode(errors="replace"))
    if isinstance(value, list | tuple | dict):
        return cell_text(json.dumps(value, default=str, ensure_ascii=False))
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        # Spreadsheets and pandas turn whole numbers into floats.
        return str(int(value)) if value.is_integer() and abs(float(value)) < 1e16 else str(value)
    if isinstance(value, datetime.datetime) and value.tzinfo is None and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value).strip()


def text_column(values: Iterable[object]) -> Column:
    return pa.array(["" if value is None else cell_text(value) for value in values], pa.large_string())


def is_numeric(column: Column) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def as_text(column: Column) -> Column:
    """Return a `Table`'s column as text. One that is text there is tidy already."""
    if pa.types.is_integer(column.type):
        return column.cast(pa.large_string()).fill_null("")
    return text_column(column.to_pylist()) if is_numeric(column) else column


def tidied(column: Column) -> Column:
    """Keep numbers, and turn anything else into text with no outer spaces and '' for an empty cell."""
    if is_numeric(column):
        return column
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        text = column.cast(pa.large_string()).fill_null("")
        if is_ascii(text):
            return pc.utf8_trim_whitespace(text)
    return text_column(column.to_pylist())


def is_ascii(text: Column) -> bool:
    return bool(pc.all(pc.string_is_ascii(text), min_count=0).as_py())


def flags(column: Column) -> NDArray[np.bool_]:
    return np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.bool_)


def filled(column: Column) -> NDArray[np.bool_]:
    return ~flags(column.is_null(nan_is_null=True)) if is_numeric(column) else flags(pc.not_equal(column, ""))


def fold(text: str) -> str:
    """Return a key that is equal for texts that differ only in letter case, spacing or character width."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
