"""Second opinions, from the log of answers. One never replaces the answer that stands; if it differs, they conflict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from acquire.storage.records import AnswerRecord, Json
from acquire.tasks.base import Task


@dataclass
class Opinions:
    """Of one row. `said` has each person's last word, and `open` the opinions since the last answer."""

    answer: Any = None
    author: str | None = None
    said: dict[str | None, Any] = field(default_factory=dict)
    seconds: set[str | None] = field(default_factory=set)
    open: dict[str | None, Any] = field(default_factory=dict)
    first: Any = None

    def rename(self, names: Json) -> None:
        self.answer, self.first = names.get(self.answer, self.answer), names.get(self.first, self.first)
        for answers in (self.said, self.open):
            answers.update({person: names.get(answer, answer) for person, answer in answers.items()})


def opinions_in(log: Iterable[AnswerRecord], target: str) -> defaultdict[str, Opinions]:
    rows: defaultdict[str, Opinions] = defaultdict(Opinions)
    for entry in log:
        row, answer = rows[entry.key], entry.answer[target] if entry.answer else None
        if entry.parameters:  # From `relabel`, which is nobody's new word on the row.
            row.rename(entry.parameters)
            continue
        if entry.state != "opinion":
            if answer is None:
                row.said.pop(row.author, None)
            row.answer, row.author, row.open = answer, entry.person, {}
        elif answer is None:
            row.seconds.discard(entry.person)
            row.open.pop(entry.person, None)
        else:
            row.first = row.first if row.seconds else row.answer
            row.seconds.add(entry.person)
            row.open[entry.person] = answer
        row.said[entry.person] = answer
    return rows


def conflicts(task: Task, rows: dict[str, Opinions]) -> list[Json]:
    """The rows whose answer is contradicted by an opinion that nobody has settled."""
    differ = task.conflict_test([row.answer for row in rows.values() if row.answer is not None])
    return [
        {"id": id, "answer": row.answer, "by": row.author, "others": row.open}
        for id, row in rows.items()
        if row.answer is not None and any(differ(row.answer, other) for other in row.open.values())
    ]


def agreement(task: Task, rows: dict[str, Opinions]) -> Json | None:
    """Measures the agreement of each second opinion with the answer that stood when it came."""
    pairs = [(row.first, row.said[person]) for row in rows.values() for person in row.seconds]
    if not (pairs := [pair for pair in pairs if None not in pair]):
        return None
    return {"pairs": len(pairs), "conflicts": len(conflicts(task, rows))} | task.agreement(*zip(*pairs, strict=True))


def workloads(rows: dict[str, Opinions], holders: Sequence[str]) -> Json:
    """Each named person's `answers` and `pending` rows. `holders` has a name for each row that is held."""
    answered = Counter(person for row in rows.values() for person, answer in row.said.items() if answer is not None)
    held = Counter(holders)
    return {
        name: {"answers": answered[name], "pending": held[name]} for name in sorted(filter(None, {*answered, *held}))
    }
