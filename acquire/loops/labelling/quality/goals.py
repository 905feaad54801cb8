"""The goals that `--until` can set. Each bounds one figure from stored evidence, in plain Python.

To add one, subclass `Goal` and name the class in `_GOALS`.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from acquire.errors import InputError, counted
from acquire.evaluation.metrics import SHARES, sign_of
from acquire.evaluation.recall import is_shown, lower_bound, rows_to_go
from acquire.loops.labelling.quality.error_rates import dataset_error
from acquire.loops.labelling.quality.score import RISK, Evidence
from acquire.loops.labelling.screening.recall import search_in
from acquire.loops.labelling.settings import LabellingSettings
from acquire.storage.records import Json


@dataclass(frozen=True)
class Goal(ABC):
    """Ends a campaign once `metric` is shown to be `value` or better, with 95% confidence over all looks."""

    metric: str
    value: float

    needs_audit: ClassVar[bool] = True
    """Whether it is judged on the audit's rows, or the test rows. A goal that is not has no default budget."""

    @abstractmethod
    def bound(self, evidence: Evidence) -> float | None:
        """The confidence bound on the side of worse, or None if there is none yet."""

    def is_met(self, evidence: Evidence) -> bool:
        return self.is_reached_by(self.bound(evidence))

    def is_reached_by(self, bound: float | None) -> bool:
        return bound is not None and sign_of(self.metric) * (bound - self.value) >= 0

    def advice(self, evidence: Evidence) -> str | None:
        """Why to go on while the goal is not met, as a phrase. None leaves the advice to the model's progress."""
        return None

    def most_to_ask(self, evidence: Evidence) -> int:
        """How many more rows may be asked for before the goal is looked at again."""
        return evidence.rows

    def check(self, settings: LabellingSettings) -> None:  # noqa: B027
        """Raise `InputError` if the goal does not suit the campaign."""


class ModelGoal(Goal):
    """A goal for the model's main metric. A `look` bounds it now and then, and speaks for that model alone."""

    def bound(self, evidence: Evidence) -> float | None:
        bound: float | None = evidence.grade.get("look", {}).get("bound")
        return bound

    def is_met(self, evidence: Evidence) -> bool:
        return super().is_met(evidence) and evidence.is_current and is_of_same_model(evidence.grade)


def is_of_same_model(grade: Json) -> bool:
    """Whether a grade's last look was at the grade's own model."""
    return all(grade["look"].get(key, grade.get(key)) == grade.get(key) for key in ("version", "setup"))


class DatasetGoal(Goal):
    """A goal for the share of wrong labels in the whole data set: the answers, and the model's labels for the rest."""

    needs_audit = False

    def bound(self, evidence: Evidence) -> float | None:
        found = dataset_error(evidence)
        return found["interval"][1] if found else None

    def advice(self, evidence: Evidence) -> str:
        skipped = sum(proposal.state == "skipped" for proposal in evidence.proposals)
        if skipped > self.value * evidence.rows:
            return f"the goal cannot be shown while {counted(skipped, 'skipped row')} may be wrong; answer some"
        if evidence.check:
            return "random rows are being checked, and do not show the goal yet"
        return "the model is still learning, and random rows will check its labels once they look good enough"

    def check(self, settings: LabellingSettings) -> None:
        if not (task := settings.target_task).has_one_class:
            raise InputError(f"--until error counts wrong classes, and this is {task.title}. Try {task.goal_example}.")


class RecallGoal(Goal):
    """A goal for the share of the class sought that has been found. Its bound allows for a look after every row."""

    needs_audit = False

    def bound(self, evidence: Evidence) -> float | None:
        return lower_bound(search, RISK) if (search := search_in(evidence)).found else None

    def is_met(self, evidence: Evidence) -> bool:
        """Not while rows are pending, as people may have left the likely ones for last."""
        is_pending = any(proposal.state == "pending" for proposal in evidence.proposals)
        return not is_pending and is_shown(search_in(evidence), self.value, RISK)

    def most_to_ask(self, evidence: Evidence) -> int:
        pending = sum(proposal.state == "pending" for proposal in evidence.proposals)
        return max(rows_to_go(search_in(evidence), self.value, RISK) - pending, 0)

    def advice(self, evidence: Evidence) -> str:
        if not (search := search_in(evidence)).found:
            return f"no row of class {evidence.settings.find!r} has been found yet"
        if not (rows := rows_to_go(search, self.value, RISK)):
            return "the goal is met unless the pending rows hold a find"
        return f"{counted(rows, 'more row')} without a find would show the goal"

    def check(self, settings: LabellingSettings) -> None:
        if settings.find is None:
            raise InputError("--until recall needs the class to look for. Name it with --find, or use --until none.")


def is_finishing(settings: LabellingSettings) -> bool:
    return isinstance(goal_of(settings), DatasetGoal)


def draws_by_weight(settings: LabellingSettings) -> bool:
    """Whether the random rows are drawn to count wrong labels, in place of an audit that grades the model."""
    return is_finishing(settings) or (settings.has_suggestions and settings.audit == 1)


_GOALS: dict[str, type[Goal]] = {"error": DatasetGoal, "recall": RecallGoal}
"""By metric, the goals other than those for a task's main metric."""


def goal_of(settings: LabellingSettings) -> Goal | None:
    if settings.until is None:
        return None
    metric = settings.until_metric or settings.target_task.metric
    return _GOALS.get(metric, ModelGoal)(metric, settings.until)


def read_goal(until: object, settings: LabellingSettings) -> Json:
    """Parse a goal such as `0.9`, `90%`, `rmse=5` or `error=2%` into its settings. `none` lifts the goal."""
    if (text := str(until).strip().lower()) in ("", "none"):
        return {"until": None, "until_metric": None}
    task = settings.target_task
    names = "|".join([task.metric, *_GOALS])
    match = re.fullmatch(rf"(?:({names}) *(?:[<>]?=|[<>:]) *)?((?:\d+\.?\d*|\.\d+)(?:e-?\d\d?)?) *(%?)", text)
    metric = (match and match[1]) or ("recall" if settings.find else task.metric)
    value = float(match[2]) / (100 if match[3] else 1) if match else 0.0
    if value <= 0 or (value >= 1 if metric in SHARES else "%" in text):
        fix = f"Write it like {'recall=0.95' if metric == 'recall' else task.goal_example}."
        raise InputError(f"--until {until} is no goal that this task can be shown to reach. {fix}")
    _GOALS.get(metric, ModelGoal)(metric, value).check(settings)
    return {"until": value, "until_metric": metric if metric in _GOALS else None}


def is_goal_met(evidence: Evidence) -> bool:
    goal = goal_of(evidence.settings)
    return goal is not None and goal.is_met(evidence)


def goal_status(evidence: Evidence) -> Json | None:
    if (goal := goal_of(evidence.settings)) is None:
        return None
    return {"metric": goal.metric, "value": goal.value, "bound": goal.bound(evidence), "met": goal.is_met(evidence)}
