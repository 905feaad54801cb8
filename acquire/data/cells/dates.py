"""Parses dates as people write them. One column of one file has one format."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from acquire.data.cells.text import Column

_ISO = "ISO8601"
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d")
_SHORT_YEAR = re.compile(r"\d{1,2}([-/.])(\d{1,2}|[A-Za-z]{3})\1\d\d")
_SAMPLE = 500


def days(text: Column, form: str) -> NDArray[np.float64]:
    """Return the days since 1970 in UTC; NaN where a cell does not fit the format."""
    moments = pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=True)
    since = moments.dt.tz_localize(None).to_numpy().astype("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since / np.timedelta64(1, "D"), dtype=np.float64)


def date_formats(text: Column) -> list[str]:
    """Return the formats that parse the most cells, one for each distinct result. Several mean ambiguity."""
    distinct = pc.unique(text)
    examples = distinct[:_SAMPLE].to_pylist()
    forms = dict.fromkeys(form for cell in examples[:: len(examples) // 12 + 1] for form in _guesses(cell))
    readings = {form: days(distinct, form) for form in forms}
    most = max((np.isfinite(reading).sum() for reading in readings.values()), default=0)
    best: dict[bytes, str] = {}
    for form, reading in readings.items():
        if np.isfinite(reading).sum() == most > 0:
            best.setdefault(reading.tobytes(), form)
    return list(best.values())


def _guesses(cell: str) -> list[str]:
    if len(cell) > 40:
        return []
    if short := _SHORT_YEAR.fullmatch(cell):  # pandas guesses no two-digit years.
        orders = ["%d %m %y", "%m %d %y"] if short[2].isdigit() else ["%d %b %y"]
        return [order.replace(" ", short[1]) for order in orders]
    year_first = bool(_YEAR_FIRST.match(cell))
    with warnings.catch_warnings(action="ignore"):
        forms = [guess_datetime_format(cell, dayfirst=first) for first in ([False] if year_first else [False, True])]
    dated = [form for form in forms if form and "%Y" in form and re.search("%[mbB]", form)]
    return [_ISO, *dated] if year_first and dated else dated
