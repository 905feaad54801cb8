"""Tagging: an answer is any number of tags. It is kept as one text, such as `a|b` or `none`."""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from acquire.data.cells.tag_sets import NO_TAG, SEPARATOR, joined, tags_in
from acquire.errors import InputError, listed
from acquire.evaluation.tag_metrics import effective_trials, f1_bounds, tag_metrics
from acquire.tasks.base import Json, Score, Task

_WIDEST_INTERVAL = 0.2
_STRATEGIES = ("tag-doubt", "random", "entropy", "bald", "lcmd")
_UNSUITED_SURROGATES = ("words", "duq")


class Tagging(Task):
    title = "tagging"
    has_classes = is_multi_label = True
    class_noun = "tag", "tags"
    how_to_answer = f"Join several tags with a bar, as in a|b, and write {NO_TAG} for no tag."
    empty_answer = NO_TAG
    surrogate = quick_surrogate = "tag-ridge"
    strategy = "tag-doubt"
    why_strategy = "tag-doubt, as tags are learned from rows with many doubtful ones, the rare ones above all"
    metric = "f1"
    compared_metrics = ("f1", "macro_f1", "exact_match")
    evaluated_metrics = ("f1", "nll", "macro_f1", "ece")
    goal_example = "f1=0.8"
    churn_phrase = "{:.1%} of the tags predicted for the pool changed"
    uncertainty_name, uncertainty_unit = "doubt", "in nats"
    reliability_chart, error_chart = "chances", "tags"

    def read_answers(
        self, cells: Sequence[str], place: Any, classes: Iterable[str], *, closed: bool, distinct: bool, **_: Any
    ) -> list[str | None]:
        from acquire.data.pools.tags import read_tags

        return read_tags(cells, place, classes, closed=closed, distinct=distinct)

    def read_label(self, cell: str) -> str:
        return cell

    def check_method(self, role: str, name: str) -> None:
        if role == "strategy" and name not in _STRATEGIES:
            raise InputError(f"--strategy {name} does not go with tags. Those that do are {listed(_STRATEGIES)}.")
        if role == "surrogate" and name in _UNSUITED_SURROGATES:
            raise InputError(f"--surrogate {name} does not go with tags. The default, tag-ridge, also reads words.")

    def check_class_name(self, name: str) -> None:
        if tags_in(name) != [name]:
            raise InputError(f"{name!r} cannot name a tag, as {SEPARATOR} joins tags and {NO_TAG} means no tag.")

    def gist(self, cell: str) -> str:
        from acquire.data.pools.labels import gist
        from acquire.data.pools.tags import typed_tags

        return joined(map(gist, typed_tags(cell.replace(",", SEPARATOR) if cell[:1].isalnum() else cell)))

    def map_classes(self, cell: str, change: Callable[[str], str]) -> str:
        from acquire.data.pools.tags import typed_tags

        tags = typed_tags(cell)
        changed = list(map(change, tags))
        if changed == tags:
            return cell
        return SEPARATOR.join(changed) if all(changed) else ""

    def note_doubtful_inference(self, labels: Sequence[str]) -> None:
        """Tagging is never inferred."""

    def relabelled(self, answer: str, names: Mapping[str, str]) -> str:
        renamed = [names.get(tag, tag) for tag in tags_in(answer)]
        return joined(renamed) if answer and all(renamed) else ""

    def classes_in(self, answers: Iterable[str]) -> Counter[str]:
        return Counter(tag for answer in answers for tag in tags_in(answer))

    def score(self, predictions: Sequence[Json], answers: Sequence[str]) -> Score:
        guesses = [p["prediction"] for p in predictions]
        trials = effective_trials(guesses, answers)
        return Score(tag_metrics(guesses, answers), len(answers), classes=dict(self.classes_in(answers)), trials=trials)

    def unsupported(self, score: Score, classes: Collection[str]) -> dict[str, str]:
        if missing := sorted(set(classes) - set(score.classes or ())):
            return {"macro_f1": f"no graded row has the tag {listed(map(repr, missing), 3)}"}
        return {}

    def bounds(self, score: Score, risk: float) -> tuple[float, float]:
        assert score.trials is not None
        return f1_bounds(score.metrics["f1"], score.trials, risk)

    def is_too_wide(self, low: float, high: float) -> bool:
        return high - low > _WIDEST_INTERVAL

    def can_show(self, goal: float, rows: int, risk: float) -> bool:
        return f1_bounds(1.0, rows, risk)[0] >= goal

    def churn(self, old: Sequence[str], new: Sequence[str]) -> tuple[float, float | None]:
        share = 1 - tag_metrics(old, new)["f1"] if self.classes_in([*old, *new]) else 0.0
        return share, share if len({*old, *new}) > 1 else None

    def conflict_test(self, answers: Sequence[str]) -> Callable[[str, str], bool]:
        return operator.ne

    def agreement(self, first: Sequence[str], second: Sequence[str]) -> Json:
        f1 = tag_metrics(first, second)["f1"] if self.classes_in([*first, *second]) else None
        return {"share": fmean(map(operator.eq, first, second)), "f1": f1}

    def agreement_phrase(self, agreement: Json) -> str:
        by_tag = "" if agreement["f1"] is None else f" (F1 {agreement['f1']:.0%})"
        return f"{agreement['share']:.0%} agree on every tag{by_tag}"


TASK = Tagging()
