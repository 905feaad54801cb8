"""Recognises rows that a pool has already: by id or, where it has no ids, by content."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from acquire.data.cells import as_text, cell_text, filled, fold, text_column
from acquire.data.numbers import decimal_mark, numbers
from acquire.data.pool import Part, Pool, Positions, hash_column
from acquire.data.table import Table

NEW = -1
_ROWS_AT_ONCE = 4096


def match_rows(pool: Pool, part: Part) -> tuple[Positions, NDArray[np.bool_]]:
    """Each row's position in the pool, or NEW, and whether it has a known id with other content."""
    incoming = Pool(pool.schema, [part])
    # A column that the file leaves out says nothing about its rows.
    compared = [
        name for name, kind in pool.schema.kinds.items() if kind != "unused" or filled(part.columns[name]).any()
    ]
    stored, arriving = _fingerprints(pool, compared), _fingerprints(incoming, compared)
    if pool.schema.id_column is None:
        return _match_content(stored, arriving), np.zeros(len(part), dtype=bool)
    found = map(pool.position, incoming.ids(range(len(part))))
    positions = np.array([NEW if position is None else position for position in found], dtype=np.int64)
    return positions, (positions != NEW) & (stored[positions] != arriving)


def shares_unlike(pool: Pool, rows: Sequence[int], table: Table, table_rows: Sequence[int]) -> NDArray[np.float64]:
    """For each row, the share of its number, category and text cells that the table gives plainly otherwise.

    Rounding and letter case make no difference, as a spreadsheet may change those.
    """
    kinds = pool.schema.kinds
    if not any(table.find(name) for name in kinds or ["x0"]) or any(part.file for part in pool.parts):
        return np.zeros(len(rows))
    unlike = []
    for name, ours in pool.cells(rows, typed=True).items():
        kind, found = kinds.get(name, "number"), table.find(name)
        if found is None or kind not in ("number", "category", "text") or fold(name) == "id":
            continue
        theirs = table.columns[found].take(np.asarray(table_rows, dtype=np.int64))
        a, b = numbers(text_column(ours)), numbers(theirs, decimal_mark(theirs) or table.decimal)
        cells = zip(ours, as_text(theirs).to_pylist(), strict=True)
        by_text = [
            bool(their) and _letters(cell_text(our)) != _letters(their) and kind != "number" for our, their in cells
        ]
        unlike.append(np.where(np.isnan(a + b), by_text, ~np.isclose(a, b, rtol=0.01, atol=0.01)))
    return np.asarray(np.mean(unlike, axis=0)) if unlike else np.zeros(len(rows))


def _letters(text: str) -> str:
    """What survives a spreadsheet that saves in another encoding, or cuts a long cell short."""
    return re.sub(r"[^a-z0-9]", "", text[:200].lower())


def _match_content(stored: NDArray[np.uint64], arriving: NDArray[np.uint64]) -> Positions:
    """The nth copy of a row matches the pool's nth copy, or its last."""
    copies = defaultdict(list)
    for position in np.flatnonzero(np.isin(stored, arriving)):
        copies[int(stored[position])].append(position)
    met: Counter[int] = Counter()
    positions = np.full(len(arriving), NEW)
    for row, fingerprint in enumerate(arriving.tolist()):
        if known := copies.get(fingerprint):
            positions[row] = known[min(met[fingerprint], len(known) - 1)]
            met[fingerprint] += 1
    return positions


def _fingerprints(pool: Pool, names: list[str]) -> NDArray[np.uint64]:
    """Numbers and dates count by value, so 1.50 is 1.5."""
    if pool.schema.shape is not None:
        blocks = np.split(np.arange(len(pool)), range(_ROWS_AT_ONCE, len(pool), _ROWS_AT_ONCE))
        hashes = (hash(row.tobytes()) for block in blocks for row in pool.array_rows(block))
        return np.fromiter(hashes, np.int64).view(np.uint64)
    kinds = pool.schema.kinds
    texts = {name: hash_column(name) if kinds[name] == "image" else name for name in names}
    columns = {n: pool.values(n) if kinds[n] in ("number", "date") else pool.text(texts[n]).to_pandas() for n in names}
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(columns), index=False), dtype=np.uint64)
