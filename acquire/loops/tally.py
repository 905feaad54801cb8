"""What is counted in the same way for every kind of campaign."""

from collections.abc import Sequence

from acquire.storage.records import Json, ProposalRecord, RoundRecord

_POINTS_IN_A_CURVE = 30

GIVEN = "given"
"""In a proposal's reason: the row was never open, and this is the answer that it came with, if any."""
AUDIT = "audit"
"""In a proposal's reason: the row was drawn at random, to grade the model."""
FORECASTS = "forecasts"
"""In a round's details: for each id, what each of `auto`'s candidates predicted."""
SECOND_OPINION = "second_opinion"
"""In a proposal's reason: a second person has been asked too."""


def budget_left(budget: int | None, proposals: Sequence[ProposalRecord]) -> int | None:
    """Every answer asked for counts, unless its row was skipped."""
    costs = (1 + (SECOND_OPINION in p.reason) for p in proposals if p.round is not None and p.state != "skipped")
    return None if budget is None else max(budget - sum(costs), 0)


def last_round(proposals: Sequence[ProposalRecord]) -> int:
    """`proposals` are in the order they were made."""
    return next((proposal.round for proposal in reversed(proposals) if proposal.round), 0)


def round_summary(record: RoundRecord) -> Json:
    return {
        "round": record.number,
        "strategy": record.strategy,
        "surrogate": record.surrogate,
        "device": record.device,
        "seconds": {"fit": record.fit_seconds, "select": record.select_seconds},
    }


def thinned(curve: Sequence[float]) -> list[float]:
    """Few enough values for a line of text, the last among them."""
    return list(curve[:: -(len(curve) // (_POINTS_IN_A_CURVE + 1) + 1)][::-1])
