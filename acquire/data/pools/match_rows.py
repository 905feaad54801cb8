"""Recognises rows that a pool has already: by id or, where it has no ids, by content."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from acquire.data.cells.numbers import decimal_mark, numbers
from acquire.data.cells.text import cell_text, filled, flags, fold, text_column
from acquire.data.files.write import Cell
from acquire.data.pools.pool import Part, Pool, Positions, hash_column

NEW = -1
_ROWS_AT_ONCE = 4096
_SAMPLED_ROWS = 500


def match_rows(pool: Pool, part: Part) -> tuple[Positions, NDArray[np.bool_]]:
    """Return each row's position in the pool, or NEW, and whether it has a known id with other content."""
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


def shares_unlike(
    pool: Pool, rows: Sequence[int], cells: Mapping[str, Sequence[str]], decimal: str | None
) -> NDArray[np.float64]:
    """Return, for each row, how much of its number, category and text `cells` speaks against their being that row's.

    A cell that clearly differs counts in full. One that agrees counts only as far as it tells rows apart, and a
    constant column not at all. Rounding and letter case make no difference, as a spreadsheet may change those.
    """
    kinds = {name: pool.schema.kinds.get(name, "number") for name in cells if fold(name) != "id"}
    names = [name for name, kind in kinds.items() if kind in ("number", "category", "text", "smiles")]
    if not names or any(part.file for part in pool.parts):
        return np.zeros(len(rows))
    ours = pool.cells(rows, typed=True)
    unlike = {name: _unlike(ours[name], cells[name], kinds[name], decimal) for name in names if name in ours}
    if not any(differs.any() for differs in unlike.values()):
        return np.zeros(len(rows))
    sample = pool.cells(pool.evenly(_SAMPLED_ROWS).tolist(), typed=True)
    is_suspect = any(2 * differs.sum() > max(len(rows), 2) for differs in unlike.values())
    against, in_favour = np.zeros(len(rows)), np.zeros(len(rows))
    for name, differs in unlike.items():
        counts = Counter(sample[name])
        if len(counts.keys() | set(ours[name])) == 1:
            continue
        if kinds[name] == "text" and not is_suspect:
            differs = differs & ~_are_mended(pool, name, ours[name], cells[name], differs)
        # Where a column differs in most rows, agreement on a common value is likely to be chance.
        chance = np.array([max(counts[cell] - 1, 0) for cell in ours[name]]) / counts.total() * is_suspect
        against, in_favour = against + differs, in_favour + ~differs * (1 - chance)
    return against / np.maximum(against + in_favour, 1e-9)


def _unlike(ours: Sequence[Cell], theirs: Sequence[str], kind: str, decimal: str | None) -> NDArray[np.bool_]:
    column = text_column(theirs)
    a, b = numbers(text_column(ours)), numbers(column, decimal_mark(column) or decimal or ".")
    by_text = [
        bool(their) and kind != "number" and _letters(cell_text(our)) != _letters(their)
        for our, their in zip(ours, theirs, strict=True)
    ]
    return np.where(np.isnan(a + b), by_text, ~np.isclose(a, b, rtol=0.01, atol=0.01)).astype(bool)


def _are_mended(
    pool: Pool, name: str, ours: Sequence[Cell], theirs: Sequence[str], differs: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return which texts were only slightly edited, and are no other row's."""
    mended = np.zeros(len(ours), dtype=bool)
    for row in np.flatnonzero(differs).tolist():
        mended[row] = SequenceMatcher(None, _letters(cell_text(ours[row])), _letters(theirs[row]), False).ratio() > 0.7
    return mended & ~flags(pc.is_in(text_column(theirs), pool.text(name))) if mended.any() else mended


def _letters(text: str) -> str:
    """Keep what survives a spreadsheet that saves in another encoding, or cuts a long cell short."""
    return re.sub(r"[^a-z0-9]", "", text[:200].lower())


def _match_content(stored: NDArray[np.uint64], arriving: NDArray[np.uint64]) -> Positions:
    """Match rows by fingerprint. The nth copy of a row matches the pool's nth copy, or its last."""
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
    """Hash each row's content. Numbers and dates count by value, so 1.50 is 1.5."""
    if pool.schema.shape is not None:
        blocks = np.split(np.arange(len(pool)), range(_ROWS_AT_ONCE, len(pool), _ROWS_AT_ONCE))
        hashes = (hash(row.tobytes()) for block in blocks for row in pool.array_rows(block))
        return np.fromiter(hashes, np.int64).view(np.uint64)
    kinds = pool.schema.kinds
    texts = {name: hash_column(name) if kinds[name] == "image" else name for name in names}
    columns = {n: pool.values(n) if kinds[n] in ("number", "date") else pool.text(texts[n]).to_pandas() for n in names}
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(columns), index=False), dtype=np.uint64)
