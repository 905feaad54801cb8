"""What is counted in the same way for every kind of campaign."""

from collections.abc import Iterable, Sequence

from acquire.storage.records import Json, ProposalRecord, RoundRecord

GIVEN = "given"
"""In a proposal's reason: the row was never open, and this is the answer that it came with, if any."""


def budget_left(budget: int | None, proposals: Sequence[ProposalRecord]) -> int | None:
    """Every answer asked for counts, unless its row was skipped."""
    spent = sum(proposal.round is not None and proposal.state != "skipped" for proposal in proposals)
    return None if budget is None else max(budget - spent, 0)


def last_round(proposals: Iterable[ProposalRecord]) -> int:
    return max((proposal.round or 0 for proposal in proposals), default=0)


def round_summary(record: RoundRecord) -> Json:
    return {
        "round": record.number,
        "strategy": record.strategy,
        "surrogate": record.surrogate,
        "device": record.device,
        "seconds": {"fit": record.fit_seconds, "select": record.select_seconds},
    }
