"""Names the keys under which a proposal's reason, or a round's details, are stored."""

from acquire.storage.records import ProposalRecord

GIVEN = "given"
"""In a proposal's reason: the row was never open, and this is the answer that it came with, if any."""
KNOWN_PART = "known"
"""In a proposal's reason: the answers that the row came with, by target, if those were only some of them."""
AUDIT = "audit"
"""In a proposal's reason: the row was drawn at random, to grade the model."""
BY_WEIGHT = "by_weight"
"""In a reason that has `AUDIT`: the row was drawn unevenly, to count wrong labels. It may train the model."""
SEARCH = "search"
"""In a proposal's reason: the class that the row was ranked for, in a search. Such rows bound the recall."""
COPY_OF = "copy_of"
"""In a proposal's reason: the id of the row that this one repeats, which is asked for in its place."""
ASKED_AGAIN = "asked_again"
"""In a proposal's reason: the row's class was split, and this is its place among the rows to be asked again."""
KEPT_TAGS = "kept_tags"
"""In a proposal's reason: one of the row's tags was split, and these are the others that it had."""
LIKELIEST = "likeliest"
"""In a proposal's reason, where there are many classes: the few that the model finds likeliest, in that order."""
FORECASTS = "forecasts"
"""In a round's details: for each id, what each of `auto`'s candidates predicted."""
SECOND_OPINION = "second_opinion"
"""In a proposal's reason: a second person has been asked too."""


def is_audit(proposal: ProposalRecord) -> bool:
    """Whether a row is of the audit's even sample, which no model trains on."""
    return AUDIT in proposal.reason and BY_WEIGHT not in proposal.reason
