"""A model's score, with what it rests on: which model, which rows and whose answers. Plain Python, for `status`.

A grade is stored with the campaign. It has the `surrogate` and the number of `labels` of its model, and the `version`
of the answers and the `setup` that it was fitted with. It may have `test`, that set's score; `audit`, the predictions
for the audit rows; `churn`; `near_copies`; and whatever the campaign's goal keeps.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from acquire.errors import counted
from acquire.evaluation.naming import metric_name
from acquire.loops.core.reasons import AUDIT, COPY_OF
from acquire.loops.core.sources import Origin
from acquire.loops.labelling.quality.tally import Entry, Tally
from acquire.loops.labelling.settings import LabellingSettings
from acquire.storage.records import Json, ProposalRecord
from acquire.tasks.base import Score

RISK = 0.05


@dataclass(frozen=True)
class Evidence:
    """All that a figure or advice may rest on.

    `rows` is the pool's size, and `classes` counts the answers in each class. `is_current` says whether the grade is
    of the model that would be fitted now. `untrusted` has the origin of each answer that is not trusted, by id.
    `unanswered` counts the rows with no answer. `check` and `suggestions` are the tallies that are open.
    """

    settings: LabellingSettings
    grade: Json
    proposals: Sequence[ProposalRecord]
    rows: int
    is_current: bool
    classes: Mapping[str, int] = field(default_factory=dict)
    untrusted: Mapping[str, Origin] = field(default_factory=dict)
    unanswered: int = 0
    check: Tally | None = None
    suggestions: Tally | None = None

    @cached_property
    def answers(self) -> Json:
        """The answers that were told, by id."""
        return {p.key: p.answer[self.settings.target] for p in self.proposals if p.answer}

    @cached_property
    def audited(self) -> list[str]:
        """The ids of the audit rows that have both an answer and a prediction."""
        return [id for id in self.grade.get(AUDIT, ()) if id in self.answers]

    @cached_property
    def score(self) -> Score | None:
        """The score on the test rows, or else on every audit row that has an answer by now."""
        if "test" in self.grade:
            return Score(**self.grade["test"])
        if not self.audited:
            return None
        predictions = [self.grade[AUDIT][id] for id in self.audited]
        return self.settings.target_task.score(predictions, [self.answers[id] for id in self.audited])

    @cached_property
    def unsupported(self) -> dict[str, str]:
        """The metrics that the graded rows cannot support, each with the reason."""
        return self.settings.target_task.unsupported(self.score, self.classes) if self.score else {}

    def is_wrong(self, entry: Entry) -> bool | None:
        """Whether a tallied label differs from its row's answer, or None if there is no answer yet.

        Letter case counts only for a label that is itself one of the `classes`.
        """
        if (label := entry.label) is None:
            return False
        if (answer := self.answers.get(entry.id)) is None:
            return None
        return bool(label != answer if label in self.classes else label.lower() != str(answer).lower())

    def against(self, ids: Collection[str]) -> str | None:
        """Who answered some of these rows without being trusted. A figure from them is agreement with that source."""
        return next((self.untrusted[id].name for id in ids if id in self.untrusted), None)


def is_grade_current(grade: Json, version: int, setup: int) -> bool:
    """Whether a grade is of the model that these answers and this setup give."""
    return bool(grade.get("version") == version and grade.get("setup", setup) == setup)


def without(metrics: Mapping[str, float], unsupported: Collection[str]) -> Json:
    """The metrics, with None for each that is unsupported."""
    return {name: None if name in unsupported else value for name, value in metrics.items()}


def quality(evidence: Evidence) -> Json | None:
    """The one grade that `status`, the report and an exported model all give."""
    if (score := evidence.score) is None:
        return None
    task, grade = evidence.settings.target_task, evidence.grade
    low, high = task.bounds(score.by_group(), RISK / 2)
    source, against = ("test", None) if "test" in grade else (AUDIT, evidence.against(evidence.audited))
    notes = [near_copies_note(grade["near_copies"], source)] if grade.get("near_copies") else []
    if source == AUDIT and (skipped := sum(map(_is_skipped_audit_row, evidence.proposals))):
        notes.append(f"The grade leaves out {counted(skipped, 'skipped audit row')}, so it covers no rows like those.")
    return {
        "source": source,
        "rows": score.rows,
        "groups": score.by_group().rows if evidence.settings.group else None,
        "metric": task.metric,
        "name": metric_name(task.metric, against),
        "against": against,
        "value": score.metrics[task.metric],
        "interval": [low, high],
        "confidence": 1 - RISK,
        "too_wide": task.is_too_wide(low, high),
        "model": {"surrogate": grade.get("surrogate"), "labels": grade["labels"], "current": evidence.is_current},
        "notes": notes,
    }


def _is_skipped_audit_row(proposal: ProposalRecord) -> bool:
    return proposal.state == "skipped" and AUDIT in proposal.reason and COPY_OF not in proposal.reason


def near_copies_note(share: float, source: str) -> str:
    return (
        f"{share:.0%} of the {source} rows are near-copies of rows that the model learned from. If rows come in "
        "groups, such as several for each customer, the grade and any promise do not hold for new groups. "
        "--group names their column."
    )
