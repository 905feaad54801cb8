"""The rows that a split has made pending again, and the tags that they keep meanwhile."""

from collections.abc import Iterable, Sequence

from acquire.data.cells.tag_sets import joined, tags_in
from acquire.loops.core.reasons import ASKED_AGAIN, KEPT_TAGS
from acquire.loops.labelling.settings import LabellingSettings
from acquire.storage.records import ProposalRecord


def awaited(proposals: Iterable[ProposalRecord]) -> int:
    """Count the rows of a split class that still wait for their new one."""
    return sum(proposal.state == "pending" and ASKED_AGAIN in proposal.reason for proposal in proposals)


def split_into(settings: LabellingSettings) -> set[str]:
    """Give the classes that splits have made, as they are named now."""
    names: set[str] = set()
    for change in settings.relabelled:
        if len(change["new"]) > 1 or not names.isdisjoint(change["old"]):
            names = names - set(change["old"]) | set(change["new"])
    return names


def kept_tags(proposal: ProposalRecord | None) -> str | None:
    """Give the other tags of a row that has had no answer since one of its tags was split."""
    return proposal.reason.get(KEPT_TAGS) if proposal and not proposal.answer else None


def kept_by_row(proposals: Sequence[ProposalRecord]) -> dict[int, str]:
    return {p.position: kept for p in proposals if (kept := kept_tags(p)) and p.position is not None}


def with_kept_tags(answer: str, kept: str, settings: LabellingSettings) -> str:
    """Add the kept tags to an answer that names only new ones. Any other answer is the row's whole set."""
    tags = tags_in(answer)
    return joined([*tags, *tags_in(kept)]) if tags and split_into(settings).issuperset(tags) else answer
