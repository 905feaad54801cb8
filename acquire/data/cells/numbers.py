"""Parses numbers as people write them: a decimal point or comma, grouped thousands, a percent sign."""

import re
import unicodedata
import weakref

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from acquire.data.cells.locale import stated
from acquire.data.cells.text import Column, filled, flags, is_ascii, is_numeric
from acquire.errors import InputError

_NO_VALUE = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", ".", "\\n"], pa.large_string())
_LONG = 10_000
_parsed: dict[int, NDArray[np.float64] | None] = {}


def is_blank(text: Column) -> NDArray[np.bool_]:
    """Mark the cells that stand for no value in a column of numbers or dates.

    As labels, they are text like any other.
    """
    return flags(pc.is_in(pc.utf8_lower(text), _NO_VALUE))


def is_code(text: Column) -> NDArray[np.bool_]:
    """Mark codes that numbers would spoil: a postcode's zeros, a telephone number's plus, a long serial's digits."""
    return flags(pc.match_substring_regex(text, r"^(0\d+|\+\d+|-?\d{16,})$"))


def numbers(column: Column, decimal: str = ".") -> NDArray[np.float64]:
    """Parse the cells, with NaN for any that is no finite number. `decimal` settles ambiguous ones, such as 1,234."""
    values = plain_numbers(column) if decimal == "." or is_numeric(column) else None
    if values is None:
        preferred, other = _read(column, decimal), _read(column, "," if decimal == "." else ".")
        values = np.where(np.isnan(preferred), other, preferred)
    return np.where(np.isfinite(values), values, np.nan)


def decimal_mark(column: Column) -> str | None:
    """Return the mark that parses the most cells, or None if neither a flag nor the rest settle an ambiguous one."""
    if plain_numbers(column) is not None or not flags(pc.match_substring(column, ",")).any():
        is_grouped = stated().decimal == "," and not is_numeric(column) and doubtful_point(column) is not None
        return "," if is_grouped else "."
    points, commas = one_way_counts(column)
    if (stated().decimal or bool(points) == bool(commas)) and two_way_cells(column).any():
        return stated().decimal
    return "," if commas > points else "."


def one_way_counts(text: Column) -> tuple[int, int]:
    """Count the cells that are numbers only with a decimal point, and those only with a decimal comma."""
    by_point, by_comma = (np.isfinite(_read(text, mark)) for mark in ".,")
    return int(np.sum(by_point & ~by_comma)), int(np.sum(by_comma & ~by_point))


def doubtful_point(text: Column) -> int | None:
    """Return the first row with a point, if every point in the column could group thousands."""
    marked = flags(pc.match_substring_regex(text, "[.,]"))
    grouped = flags(pc.match_substring_regex(text, r"^[+-]?[1-9]\d{0,2}\.\d{3}$"))
    return int(marked.argmax()) if marked.any() and np.array_equal(marked, grouped) else None


def two_way_cells(text: Column) -> NDArray[np.bool_]:
    return np.asarray(np.abs(_read(text, ".") - _read(text, ",")) > 0)


def plain_numbers(column: Column) -> NDArray[np.float64] | None:
    """Parse numbers as programs write them, or return None if a filled cell is not one. Do not change the result."""
    if id(column) in _parsed:
        return _parsed[id(column)]
    values = _cast(column)
    if values is None and not is_numeric(column) and not filled(column).all():
        values = _cast(pc.if_else(pc.equal(column, ""), None, column))
    # Each step of reading a long column asks again, so the result lives as long as the column does.
    if len(column) > _LONG:
        _parsed[id(column)] = values
        weakref.finalize(column, _parsed.pop, id(column), None)
    return values


def _cast(column: Column) -> NDArray[np.float64] | None:
    try:
        column[:100].cast(pa.float64(), safe=False)  # Arrow would go through the whole column before it fails.
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def _read(text: Column, decimal: str) -> NDArray[np.float64]:
    if not is_ascii(text):
        narrow = (unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-") for cell in text.to_pylist())
        text = pa.array(narrow, pa.large_string())
    group, mark = ("[, ']", r"\.") if decimal == "." else ("[. ']", ",")
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+"
    fits = pc.match_substring_regex(text, rf"^[+-]?(({whole})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?( ?%)?$")
    digits = pc.replace_substring_regex(pc.if_else(fits, text, None), rf"{group}|%|^\+", "")
    return np.asarray(pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False))


def share_in(flag: str, share: object) -> float:
    """Parse a share that is written as 0.1 or as 10%."""
    match = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e-\d+)?) ?(%?)", str(share).strip())
    if not match or (value := float(match[1]) / (100 if match[2] else 1)) > 1:
        raise InputError(f"{flag} {share} is no share. Give one from 0 to 1, such as 0.1 or 10%.")
    return value
