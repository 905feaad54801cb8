"""What every task provides. `status` imports tasks, so they import numpy only inside the methods that read cells."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Score:
    """A model's metrics on `rows` randomly drawn rows, with its errors' `kurtosis` if the bounds need that.

    `classes` counts the rows of each class, if answers have classes.
    """

    metrics: dict[str, float]
    rows: int
    kurtosis: float | None = None
    classes: dict[str, int] | None = None
    groups: int | None = None
    """Where rows come in groups, the number of independent rows that they are worth."""
    trials: float | None = None
    """Where a row can be right in part, the number of independent trials that the rows are worth."""

    def by_group(self) -> "Score":
        """Give the score that bounds rest on, which counts groups in place of rows."""
        rows = self.groups or self.rows
        return replace(self, rows=rows, trials=self.trials and self.trials * rows / self.rows)


class Task(ABC):
    """One kind of answer: how it is read, graded, compared and shown. It knows nothing of campaigns or columns."""

    title: str
    has_classes: bool
    """Whether answers are made of named classes, which can be listed, counted and fixed with --classes."""
    is_multi_label = False
    """Whether an answer may name several classes, or none."""
    class_noun = "class", "classes"
    how_to_answer = ""
    """A hint for whoever types the answers, if one is needed."""
    empty_answer = ""
    """What a form that was handed in with nothing ticked means."""
    takes_prior_knowledge = False
    """Whether a model can start from a machine's suggestions."""
    surrogate, quick_surrogate = "auto", "gp"
    """The one that `auto` stands for, and the one that a report fits several times."""
    strategy: str
    """The one that `auto` stands for."""
    why_strategy: str
    metric: str
    """The main one, which has bounds and goals."""
    compared_metrics: Sequence[str]
    """Those that `compare` can draw curves of."""
    evaluated_metrics: Sequence[str]
    """Those that `evaluate` shows: first the main one, then a proper score, and last one of calibration."""
    goal_example: str
    churn_phrase: str
    """Formats the first figure of `churn`."""
    uncertainty_name: str
    uncertainty_unit: str
    reliability_chart: str
    error_chart: str

    @property
    def has_one_class(self) -> bool:
        """Whether an answer is exactly one class, so that a label is either right or wrong."""
        return self.has_classes and not self.is_multi_label

    @abstractmethod
    def read_answers(
        self,
        cells: Sequence[str],
        place: Callable[[int], str],
        classes: Iterable[str],
        *,
        closed: bool,
        distinct: bool,
        decimal: str | None,
    ) -> Sequence[Any]:
        """Parses cells as typed, giving None for an empty one. See `read_classes` and `read_numbers` for the rest."""

    @abstractmethod
    def read_label(self, cell: str) -> Any:
        """Turns a stored target cell into an answer."""

    @abstractmethod
    def note_doubtful_inference(self, labels: Sequence[str]) -> None:
        """Tells the user if these distinct labels, from which the task was inferred, may mean another task."""

    def parts(self, answer: Any) -> list[Any]:
        """Splits an answer into one for each of the campaign's targets, which may be None."""
        return [answer]

    def joined(self, parts: Sequence[Any]) -> Any:
        """Undoes `parts`."""
        return parts[0]

    def check_method(self, role: str, name: str) -> None:  # noqa: B027
        """Raises `InputError` if this built-in surrogate or strategy cannot serve the task."""

    def check_class_name(self, name: str) -> None:  # noqa: B027
        """Raises `InputError` if an answer could not name this class."""

    @abstractmethod
    def gist(self, cell: str) -> str:
        """Gives a key that is equal for spellings of one answer."""

    def map_classes(self, cell: str, change: Callable[[str], str]) -> str:
        """Applies `change` to each class that a typed cell names. The cell is emptied if any becomes ''."""
        return change(cell)

    def without_wild_answers(self, answers: Sequence[Any], features: Any) -> Sequence[Any]:
        """The answers that the default model learns from. `features` is an array, `[answers, any]`."""
        return answers

    def wild_answer_notes(self, target: str, by_id: Mapping[str, Any], treatment: str) -> Mapping[Any, str]:
        """Words a note for each wild answer. See `wild_value_notes`."""
        return {}

    def relabelled(self, answer: Any, names: Mapping[str, str]) -> Any:
        """Gives an answer with its classes renamed. A new name of '' takes the answer back."""
        return names.get(answer, answer)

    @abstractmethod
    def classes_in(self, answers: Iterable[Any]) -> Counter[str]:
        """Counts the classes that the answers name."""

    @abstractmethod
    def score(self, predictions: Sequence[Json], answers: Sequence[Any]) -> Score:
        """Grades the output of `Model.predict`. The main metric comes first."""

    def unsupported(self, score: Score, classes: Collection[str]) -> dict[str, str]:
        """The metrics that a score's rows cannot support, each with the reason. `classes` are those known to exist."""
        return {}

    @abstractmethod
    def bounds(self, score: Score, risk: float) -> tuple[float, float]:
        """The lower and upper bound of the main metric. Each is wrong with a chance of at most `risk`."""

    @abstractmethod
    def is_too_wide(self, low: float, high: float) -> bool:
        """Whether these bounds say too little."""

    @abstractmethod
    def can_show(self, goal: float, rows: int, risk: float) -> bool:
        """Whether a perfect score on this many rows would show that the goal is met."""

    @abstractmethod
    def churn(self, old: Sequence[Any], new: Sequence[Any]) -> tuple[float, float | None]:
        """How much predictions changed between two fits: as a share, and as a share of what chance would change."""

    @abstractmethod
    def conflict_test(self, answers: Sequence[Any]) -> Callable[[Any, Any], bool]:
        """A function that tells whether two people's answers conflict, given all the answers that stand."""

    @abstractmethod
    def agreement(self, first: Sequence[Any], second: Sequence[Any]) -> Json:
        """Measures how well second opinions agree with the first answers."""

    @abstractmethod
    def agreement_phrase(self, agreement: Json) -> str: ...
