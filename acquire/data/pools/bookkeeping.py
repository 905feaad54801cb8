"""Finds the columns that keep track of the work, and so are no features: counters, and those filled while answering.

Pools, tables of candidates and a bandit's contexts all use this one rule, once, when a campaign is created.
"""

import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from acquire.data.cells.numbers import is_blank, numbers
from acquire.data.cells.text import Column, filled, flags, is_numeric
from acquire.data.files.table import Table

Mask = NDArray[np.bool_]

COUNTS_ROWS = "differs in nearly every row, like an id"
FILLED_WHILE_ANSWERING = "is filled only in rows that have an answer"
MARKS_ANSWERS = "only marks which rows have an answer"

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|uuid|no|nr|num|number|row|serial)$|^unnamed)|[a-z]I[dD]$")
_COUNTER_NAME = re.compile(r"(?i)^(entry|run|exp|expt|experiment|trial|sample|order|column 1)\W*$|#|\b(no|nr)\.$")
FEWEST_IDS = 10
_FEWEST_RISING_IDS, _FEWEST_EVENLY_SPACED_IDS = 30, 200
_SAMPLE_ROWS = 20_000
# A status or a priority has no more values than this, and a short sweep is run under no more other conditions.
_FEW = 3
_LONGEST_SWEEP = 100


def bookkeeping_columns(table: Table, names: Sequence[str], answered: Mask, stated: Sequence[str]) -> dict[str, str]:
    """Return those of `names` that are bookkeeping, each with the reason, which follows its name in a sentence.

    `answered` marks the rows that have an answer. `stated` are further columns, which the user has called features.
    """
    found = {name: FILLED_WHILE_ANSWERING for name in names if is_filled_with(table.columns[name], answered)}
    counters = [name for name in names if name not in found and _counts_rows(table, name)]
    rest = [name for name in [*names, *stated] if name not in found and name not in counters]
    if answered.any() and not answered.all():
        marks = [name for name in rest if name in names and _separates(table.columns[name], answered)]
        others = [name for name in rest if name not in marks]
        factors = [name for name in marks if _is_crossed(table, name, others, answered)]
        found |= {name: MARKS_ANSWERS for name in marks if name not in factors}
        rest = [name for name in rest if name not in found]
    if counters:
        named = [name for name in counters if _is_named_as_counter(name)]
        variety = len(np.unique(_row_codes(table, rest)))
        if variety == 1:
            # With nothing else to learn from, a running number is more likely a dose or a year than an id.
            counters = named if len(named) < len(counters) else [name for name in named if ID_NAME.search(name)]
        elif variety <= _FEW < len(table) / 3 and len(table) <= _LONGEST_SWEEP:
            counters = named
    found |= dict.fromkeys(counters, COUNTS_ROWS)
    return {name: found[name] for name in names if name in found}


def _is_named_as_counter(name: str) -> bool:
    return bool(ID_NAME.search(name) or _COUNTER_NAME.search(name))


def _counts_rows(table: Table, name: str) -> bool:
    """Return whether a column gives each row a whole number of its own, in the way that counters and ids do."""
    column = table.columns[name]
    if (numbers(column[:_SAMPLE_ROWS]) % 1 > 0).any():
        return False
    present = column.filter(filled(column))
    if len(present) < _FEW or len(pc.unique(present)) < 0.95 * len(present):
        return False
    values = numbers(present)
    values = values[np.isfinite(values)]
    if len(values) < 0.75 * len(present) or (values % 1).any():
        return False
    steps, is_dense = np.diff(values), np.ptp(values) < 1.05 * len(values)
    is_rising = bool((steps > 0).all())
    if len(values) < FEWEST_IDS:
        leads = name == next(iter(table.columns)) and values[0] in (0, 1) and len(values) > _FEW
        return bool((is_dense or is_rising) and _is_named_as_counter(name)) or bool(leads and (steps == 1).all())
    fewest = _FEWEST_RISING_IDS if np.ptp(steps) else _FEWEST_EVENLY_SPACED_IDS
    counts_up = is_rising and (np.median(steps) == 1 or len(values) >= fewest or _is_named_as_counter(name))
    is_padded = not is_numeric(present) and pc.any(pc.match_substring_regex(present, r"^0\d")).as_py()
    return bool(is_dense or counts_up or is_padded or ID_NAME.search(name))


def is_filled_with(column: Column, answered: Mask) -> bool:
    """Return whether a column's values are all in the answered rows, or nearly all where they are many."""
    if answered.all() or not answered.any():
        return False
    has_value = filled(column)
    if not is_numeric(column):  # `none` is a value in a column such as `additive`.
        has_value &= ~is_blank(column) | flags(pc.equal(pc.utf8_lower(column), "none"))
    inside, outside = has_value[answered], has_value[~answered]
    if outside.any():
        return bool(outside.mean() <= 0.05 and inside.mean() >= 0.5 and inside.sum() >= 3 * outside.sum())
    # Among a few open rows, a feature with many gaps may be empty by chance.
    chance = math.pow(1 - has_value.mean(), len(outside))
    return bool(inside.any() and (chance < 0.05 or inside.sum() < FEWEST_IDS))


def _separates(column: Column, answered: Mask) -> bool:
    """Return whether answered and open rows share no value, and one side has a single mark, such as `todo` or -1."""
    if min(len(pc.unique(column.filter(side)[:1000])) for side in (answered, ~answered)) > 1:
        return False
    inside, outside = (pc.unique(column.filter(side)) for side in (answered, ~answered))
    if pc.any(pc.is_in(inside, outside)).as_py():
        return False

    def is_mark(values: Column) -> bool:
        return len(values) == 1 and bool(np.isnan(number := numbers(values)[0]) or number in (-1, 0, 1))

    return is_mark(outside) or (is_mark(inside) and len(outside) <= _FEW and answered.sum() > 1)


def _is_crossed(table: Table, name: str, others: Sequence[str], answered: Mask) -> bool:
    """Return whether a column is needed to tell conditions apart, as a factor is of which one level was tried first."""
    without, within = _row_codes(table, others), _row_codes(table, [*others, name])
    distinct = len(np.unique(within))
    if distinct == len(np.unique(without)):
        return False
    # A status also tells rows apart, but only the tried and the untried replicates of some conditions.
    has_levels = len(pc.unique(table.columns[name].filter(~answered))) > 1
    return distinct == len(table) or has_levels or not np.setxor1d(without[answered], without[~answered]).size


def _row_codes(table: Table, names: Sequence[str]) -> NDArray[np.intp]:
    """Number the rows, so that two have one number if they agree in these columns."""
    codes = np.zeros(len(table), np.intp)
    for name in names:
        cells = table.columns[name].dictionary_encode(null_encoding="encode").indices.to_numpy()
        distinct, codes = np.unique(codes * len(table) + cells, return_inverse=True)
        if len(distinct) == len(table):
            break
    return codes
