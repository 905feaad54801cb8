"""What a labelling round gives, to be stored."""

from dataclasses import dataclass, field

from acquire.loops.core.propose import Outcome
from acquire.loops.core.reasons import AUDIT
from acquire.loops.labelling.quality.score import near_copies_note
from acquire.loops.labelling.quality.tally import Tally
from acquire.storage.records import Json


@dataclass(frozen=True)
class LabellingOutcome(Outcome):
    """`joined` has the new reasons of earlier proposals that have become audit rows.

    `notes` are for the user, once the outcome is stored. `tallies` are stored with the round.
    """

    joined: dict[str, Json] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)


def new_notes(before: Json, grade: Json | None) -> list[str]:
    """Warn of near-copies when they first appear. `status` goes on saying so."""
    if not grade or not grade["near_copies"] or before.get("near_copies"):
        return []
    return [near_copies_note(grade["near_copies"], "test" if "test" in grade else AUDIT)]
