"""Advises whether to go on labelling, from stored evidence, in plain Python."""

from acquire.errors import listed
from acquire.loops.labelling.quality.goals import goal_of, is_goal_met
from acquire.loops.labelling.quality.score import RISK, Evidence, quality
from acquire.storage.records import Json

# Of the most that predictions could change, by chance: below the first they have settled, below the second slowed.
SETTLED, SLOWED = 0.02, 0.06


def advice(evidence: Evidence) -> Json:
    """A `verdict` (go on, slowing or stop), its `evidence` as a phrase, and whether there is a `current` model."""
    if is_goal_met(evidence):
        return {"verdict": "stop", "evidence": f"the goal is met, with {1 - RISK:.0%} confidence", "current": True}
    if (goal := goal_of(evidence.settings)) and (phrase := goal.advice(evidence)):
        return {"verdict": "go on", "evidence": phrase, "current": True}
    if evidence.settings.find is not None:
        return {"verdict": "go on", "evidence": "set --until recall=0.95 to be told when to stop", "current": True}
    if "labels" in evidence.grade and not evidence.is_current:
        return {"verdict": "go on", "evidence": "no model has been fitted since the latest changes", "current": False}
    verdict, phrase = _by_churn(evidence)
    return {"verdict": verdict, "evidence": phrase, "current": True}


def _by_churn(evidence: Evidence) -> tuple[str, str]:
    if evidence.grade.get("is_search"):
        return "go on", "a model's grade cannot show that a search has found all there is"
    if (churn := evidence.grade.get("churn")) is None:
        return "go on", "there are not yet two fits to compare"
    span = f"from {churn['from']:,} to {churn['to']:,} labels"
    phrase = f"{evidence.settings.target_task.churn_phrase.format(churn['share'])} {span}"
    # A model that gives every row one class changes nothing, and has learned nothing.
    change = 1.0 if churn["beyond_chance"] is None else churn["beyond_chance"]
    if change >= SETTLED:
        return "slowing" if change < SLOWED else "go on", phrase
    if doubt := _why_not_stop(evidence):
        return "slowing", f"{phrase}, but {doubt}"
    return "stop", phrase


def _why_not_stop(evidence: Evidence) -> str | None:
    """Predictions can settle on what is wrong, so stopping also takes a grade that says something."""
    if evidence.settings.until is not None:
        return "the goal is not yet shown; raise --audit to tell"
    if (graded := quality(evidence)) is None:
        return "no random rows show how good they are; raise --audit to tell"
    if evidence.unsupported:
        return listed(evidence.unsupported.values())
    if graded["too_wide"]:
        return f"there are too few {graded['source']} rows to tell how good they are"
    return None
