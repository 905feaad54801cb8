"""How many labels of the data set are wrong, and how many of the suggestions, as `status` gives them."""

from acquire.errors import counted
from acquire.evaluation.naming import metric_name
from acquire.loops.labelling.quality.score import RISK, Evidence
from acquire.loops.labelling.relabel.asked_again import awaited
from acquire.storage.records import Json

UPPER_PART_OF_RISK = 0.9
"""Of a check's risk, most goes to the upper bound, which is the one that a goal needs."""


def dataset_error(evidence: Evidence) -> Json | None:
    """The share of wrong labels in what `export --all` writes. Answers count as right."""
    check, against = evidence.check, evidence.against(evidence.untrusted)
    about = {"confidence": 1 - RISK, "unanswered": evidence.unanswered, "against": against}
    about["name"] = metric_name("error", against)
    if not evidence.unanswered:
        return {"value": 0.0, "interval": [0.0, 0.0], "rows": 0, "model": None, **about}
    if check is None:
        return None
    risk = check.about["risk"]
    risks = risk * (1 - UPPER_PART_OF_RISK), risk * UPPER_PART_OF_RISK
    count = check.count(evidence.is_wrong, risks)
    if not count.drawn:
        return None
    # Rows that could not be drawn, such as skipped ones, may all be wrong.
    listed = {entry.id for entry in check.entries}
    outside = check.about["unreachable"] + sum(not p.answer and p.key not in listed for p in evidence.proposals)
    ends = count.value, count.low, count.high + outside
    value, low, high = (min(end - count.found, evidence.unanswered) / evidence.rows for end in ends)
    return {"value": value, "interval": [low, high], "rows": len(count.drawn), "model": check.about["model"], **about}


def why_ungraded(evidence: Evidence) -> str | None:
    """Say how a change of classes keeps the suggestions from being graded, if it does."""
    if evidence.suggestions and evidence.suggestions.about["checksum"] is None:
        return "a change of classes altered which rows it counts, so the grading starts afresh with the next batch"
    if rows := awaited(evidence.proposals):
        return f"a split left {counted(rows, 'row')} to be answered again"
    return None


def suggestion_accuracy(evidence: Evidence) -> Json | None:
    """The share of the pool's suggestions that are right."""
    if (tally := evidence.suggestions) is None or why_ungraded(evidence):
        return None
    count = tally.count(evidence.is_wrong, (RISK / 2, RISK / 2))
    if not (drawn := [id for id in count.drawn if id in evidence.answers]):
        return None
    suggested, wrong = tally.size + tally.about["known"], tally.about["known_wrong"]
    value, low, high = (1 - (wrong + end) / suggested for end in (count.value, count.high, count.low))
    against = evidence.against([entry.id for entry in tally.entries])
    return {
        "metric": "accuracy",
        "name": metric_name("accuracy", against),
        "against": against,
        "value": value,
        "interval": [low, high],
        "confidence": 1 - RISK,
        "rows": len(drawn),
        "suggested": suggested,
    }
