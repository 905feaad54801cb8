"""Several tasks at once. An answer is a JSON list, with one entry for each task and null where that is unanswered.

The loop stores, compares and takes back such an answer whole. Each target has a model and a grade of its own.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

from acquire.errors import listed
from acquire.tasks.base import Json, Task


class Several(Task):
    """A class is an answer that has that class, and nothing for any other task."""

    title = "labelling of several targets"
    has_one_class = False
    metric = goal_example = ""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks, self.has_classes = tasks, any(task.has_classes for task in tasks)
        self.surrogate, self.strategy = tasks[0].surrogate, tasks[0].strategy

    def parts(self, answer: str | None) -> list[Any]:
        return json.loads(answer) if answer else [None] * len(self.tasks)

    def joined(self, parts: Sequence[Any]) -> str | None:
        return json.dumps(list(parts)) if any(part is not None for part in parts) else None

    def read_label(self, cell: str) -> str:
        return cell

    def classes_in(self, answers: Iterable[str]) -> Counter[str]:
        columns, found = self._columns(answers), Counter[str]()
        for place, (task, column) in enumerate(zip(self.tasks, columns, strict=True)):
            for name, count in task.classes_in(part for part in column if part is not None).items():
                found[str(self.joined([name if other == place else None for other in range(len(columns))]))] = count
        return found

    def relabelled(self, answer: str, names: Mapping[str, str]) -> str:
        changes = zip(self.tasks, self.parts(answer), self._columns(names), self._columns(names.values()), strict=True)
        parts = [
            part if part is None else task.relabelled(part, dict(zip(old, new, strict=True)))
            for task, part, old, new in changes
        ]
        return self.joined(parts) or ""

    def conflict_test(self, answers: Sequence[str]) -> Callable[[str, str], bool]:
        """Two answers conflict only on a target that both have."""
        columns = zip(self.tasks, self._columns(answers), strict=True)
        tests = [task.conflict_test([part for part in column if part is not None]) for task, column in columns]

        def differ(first: str, second: str) -> bool:
            parts = zip(tests, self.parts(first), self.parts(second), strict=True)
            return any(test(a, b) for test, a, b in parts if None not in (a, b))

        return differ

    def agreement(self, first: Sequence[str], second: Sequence[str]) -> Json:
        found = []
        for task, *columns in zip(self.tasks, self._columns(first), self._columns(second), strict=True):
            pairs = [pair for pair in zip(*columns, strict=True) if None not in pair]
            found.append(task.agreement(*zip(*pairs, strict=True)) if pairs else None)
        return {"targets": found}

    def agreement_phrase(self, agreement: Json) -> str:
        each = zip(self.tasks, agreement["targets"], strict=True)
        return f"by target, {listed(task.agreement_phrase(own) if own else 'unknown' for task, own in each)}"

    def _columns(self, answers: Iterable[str]) -> list[list[Any]]:
        rows = list(map(self.parts, answers))
        return [[row[place] for row in rows] for place in range(len(self.tasks))]

    def _for_one_target(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("Each target's own task does this.")

    read_answers = gist = note_doubtful_inference = score = bounds = is_too_wide = can_show = churn = _for_one_target
