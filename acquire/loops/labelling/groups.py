"""Groups of rows, such as a customer's or a patient's, which never stand on both sides of training and grading."""

import numpy as np
import pandas as pd

from acquire.data.cells.text import fold
from acquire.data.pools.pool import Pool, Positions
from acquire.errors import InputError, counted, listed


def group_numbers(pool: Pool, column: str | None) -> Positions:
    """Number each row's group, `[rows]`, in order of first appearance, so that added rows change no number.

    A row whose cell is empty is a group of its own, and so is every row if there is no `column`.
    """
    if column is None:
        return np.arange(len(pool))
    keys = np.array([name or row for row, name in enumerate(_names(pool, column))], dtype=object)
    return np.asarray(pd.factorize(keys)[0], dtype=np.int64)


def first_of_each(groups: Positions, rows: Positions) -> Positions:
    """Keep the first of `rows` in each group, in the order of `rows`."""
    return rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


def effective_groups(groups: Positions) -> int:
    """Count the independent rows that these are worth if each group's rows are all alike (Kish's effective size)."""
    sizes = np.bincount(groups)
    return int(sizes.sum() ** 2 // np.square(sizes).sum())


def shuffled_by_group(groups: Positions, rows: Positions, seed: int) -> Positions:
    """Put `rows` in a random order in which each group's rows stand together."""
    order = np.random.default_rng(seed).permutation(rows)
    return order[np.argsort(pd.factorize(groups[order])[0], kind="stable")]


def cut_between_groups(groups: Positions, order: Positions, places: list[int]) -> list[Positions]:
    """Split rows whose groups stand together, at the end of the group that each of `places` falls in."""
    ends = np.append(np.flatnonzero(np.diff(groups[order])) + 1, len(order))
    return np.split(order, ends[np.searchsorted(ends, places)])


def in_groups_of(pool: Pool, other: Pool, column: str) -> Positions:
    """Find the rows of `pool` whose groups have a row in `other`."""
    theirs = set(_names(other, column)) - {""}
    return np.array([row for row, name in enumerate(_names(pool, column)) if name in theirs], dtype=np.int64)


def refuse_shared_groups(pool: Pool, test: Pool, column: str, source: str) -> None:
    if len(shared := in_groups_of(test, pool, column)):
        names = sorted(set(test.text(column).take(shared).to_pylist()))
        raise InputError(
            f"{source} shares {counted(len(names), 'group')} with the pool ({column} {listed(names, 3)}), so it "
            "would not grade the model on new ones. Keep each group's rows in one file, or leave out --test."
        )


def _names(pool: Pool, column: str) -> list[str]:
    return list(map(fold, pool.text(column).to_pylist()))
