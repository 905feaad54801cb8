"""Counts a campaign's rounds and what is left of its budget."""

from collections.abc import Sequence

from acquire.loops.core.reasons import SECOND_OPINION
from acquire.storage.records import ProposalRecord


def budget_left(budget: int | None, proposals: Sequence[ProposalRecord]) -> int | None:
    """Every answer asked for counts, unless its row was skipped."""
    costs = (1 + (SECOND_OPINION in p.reason) for p in proposals if p.round is not None and p.state != "skipped")
    return None if budget is None else max(budget - sum(costs), 0)


def last_round(proposals: Sequence[ProposalRecord]) -> int:
    """`proposals` are in the order they were made."""
    return next((proposal.round for proposal in reversed(proposals) if proposal.round), 0)
