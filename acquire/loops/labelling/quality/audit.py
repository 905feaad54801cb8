"""Audit rows: a random sample of the pool, which grades the model and never trains it.

Each row has a fixed random number, and the audit asks for rows from the lowest number up. Its sample must not lack the
hard rows that a strategy takes. So either the rows whose number is below the audit's share are `reserved`, and kept
from the strategy, or the strategy may take any row, and the audit takes it over on reaching its number.

With groups, it is each group that has a number. The audit takes one random row of each group below its share, so that
its rows are independent, and no row of such a group trains the model.
"""

import math

import numpy as np
from numpy.typing import NDArray

from acquire.data.pools.pool import Positions
from acquire.loops.core.reasons import AUDIT, BY_WEIGHT, is_audit
from acquire.loops.labelling.groups import first_of_each
from acquire.loops.labelling.quality.goals import draws_by_weight
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import rows_of
from acquire.seeds import derive_seed
from acquire.storage.records import Json


def rows_due(snapshot: Snapshot, size: int) -> int:
    """How many rows of a batch of `size` are to be random."""
    share, asked = snapshot.settings.audit, sum(proposal.round is not None for proposal in snapshot.proposals)
    return math.floor(share * (asked + size) + 1e-9) - math.floor(share * asked + 1e-9)


def split_open_rows(
    snapshot: Snapshot, open_rows: Positions, size: int, *, reserves: bool
) -> tuple[Positions, Positions]:
    """The audit's rows for a batch of `size`, and the rows among which a strategy may choose the others."""
    if not (share := snapshot.settings.audit) or draws_by_weight(snapshot.settings):
        return open_rows[:0], open_rows
    numbers = _numbers(snapshot)[open_rows]
    if snapshot.settings.group:
        return _split_by_group(snapshot, open_rows, numbers, size, reserves=reserves)
    reserved = int(np.count_nonzero(numbers < share)) if reserves else 0
    due = max(rows_due(snapshot, size), size - (len(open_rows) - reserved))
    aside = np.flatnonzero(numbers < share) if due <= reserved else np.argsort(numbers)[:due]
    return open_rows[aside[np.argsort(numbers[aside])[:due]]], np.delete(open_rows, aside)


def _split_by_group(
    snapshot: Snapshot, open_rows: Positions, numbers: NDArray[np.float64], size: int, *, reserves: bool
) -> tuple[Positions, Positions]:
    """Split as `split_open_rows` does. The other rows of the audit's groups teach nothing, so they come last."""
    is_free = _group_draws(snapshot)[open_rows] >= (snapshot.settings.audit if reserves else 0)
    due = min(max(rows_due(snapshot, size), size - int(is_free.sum())), int(np.isfinite(numbers).sum()))
    chosen = np.argsort(numbers)[:due]
    is_free[chosen] = False
    if (lacking := size - due - int(is_free.sum())) > 0:
        is_free[np.setdiff1d(np.flatnonzero(~is_free), chosen)[:lacking]] = True
    return open_rows[chosen], open_rows[is_free]


def overtaken(snapshot: Snapshot, open_rows: Positions, size: int, *, reserves: bool) -> dict[str, Json]:
    """New reasons, by id, for the rows that a strategy took, and that the audit now reaches."""
    if not (share := snapshot.settings.audit) or draws_by_weight(snapshot.settings):
        return {}
    numbers, limit = _numbers(snapshot), share if reserves else 1
    picked = [p for p in snapshot.proposals if p.round is not None and p.state != "skipped" and not is_audit(p)]
    at_risk = [(p, numbers[row]) for p, row in zip(picked, rows_of(picked), strict=True) if numbers[row] < limit]
    if not at_risk:  # The usual case, which need not split the pool.
        return {}
    reach = numbers[split_open_rows(snapshot, open_rows, size, reserves=reserves)[0]].max(initial=0)
    reached = (proposal for proposal, number in at_risk if number < reach)
    return {p.key: {key: v for key, v in p.reason.items() if key != BY_WEIGHT} | {AUDIT: True} for p in reached}


def _numbers(snapshot: Snapshot) -> NDArray[np.float64]:
    """Give each row's random number. With groups, it is infinite for every row that the audit will never take."""
    numbers, settings = _group_draws(snapshot), snapshot.settings
    if not settings.group:
        return numbers
    groups, can_be_asked = snapshot.groups, snapshot.can_be_asked
    is_wanted = can_be_asked & (numbers < settings.audit) & ~np.isin(groups, groups[rows_of(snapshot.audited)])
    order = np.argsort(np.random.default_rng(derive_seed(snapshot.record.seed, "row of a group")).random(len(groups)))
    taken = first_of_each(groups, order[is_wanted[order]])
    return np.where(np.isin(np.arange(len(groups)), taken), numbers, np.inf)


def _group_draws(snapshot: Snapshot) -> NDArray[np.float64]:
    """Give the random number of each row's group, `[rows]`."""
    # Suggestions are graded on even draws from the open rows, so they need numbers by which no row was ever reserved.
    purpose = "audit of suggestions" if snapshot.settings.has_suggestions else "audit"
    numbers = np.random.default_rng(derive_seed(snapshot.record.seed, purpose)).random(len(snapshot.pool))
    return numbers[snapshot.groups] if snapshot.settings.group else numbers
