"""Grades a model that was fitted outside a round, so that a report, an export and `status` all give one grade."""

from contextlib import suppress

from acquire.errors import AcquireError
from acquire.loops.core.propose import Ask
from acquire.loops.labelling.choosing.outcome import LabellingOutcome
from acquire.loops.labelling.propose import LabellingRounds
from acquire.loops.labelling.quality.grade import grade_of
from acquire.loops.labelling.snapshot import Snapshot
from acquire.models.fitted import Model
from acquire.storage.records import Json


def current_grade(rounds: LabellingRounds, snapshot: Snapshot, model: Model) -> Json:
    """The grade of `model`, the snapshot's own. If the stored grade is of an older one, this takes its place."""
    if snapshot.evidence().is_current:
        return snapshot.record.grade or {}
    # A look spends some of a goal's risk, so looking at a report in the middle of a batch takes none.
    may_look = all(proposal.state != "pending" for proposal in snapshot.proposals)
    grade = grade_of(model, snapshot, rounds.fitter, may_look=may_look)
    with suppress(AcquireError):  # A database that cannot be written to can still be reported on.
        rounds.claim(snapshot, LabellingOutcome(grade=grade), Ask())
    return grade
