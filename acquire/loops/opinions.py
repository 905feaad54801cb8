"""Second opinions, from the log of answers. One never replaces the answer that stands; if it differs, they conflict."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, pstdev
from typing import Any

from acquire.evaluation.metrics import kappa
from acquire.storage.records import AnswerRecord, Json

# Two values conflict if they differ by more than this many standard deviations of all the answers.
_TOLERANCE = 0.25


@dataclass
class Voices:
    """Of one row. `said` has each person's last word, and `open` the opinions since the last answer."""

    answer: Any = None
    author: str | None = None
    said: dict[str | None, Any] = field(default_factory=dict)
    seconds: set[str | None] = field(default_factory=set)
    open: dict[str | None, Any] = field(default_factory=dict)
    first: Any = None


def voices_in(log: Iterable[AnswerRecord], target: str) -> defaultdict[str, Voices]:
    rows: defaultdict[str, Voices] = defaultdict(Voices)
    for entry in log:
        row, answer = rows[entry.key], entry.answer[target] if entry.answer else None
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


def conflicts(rows: dict[str, Voices]) -> list[Json]:
    values = [row.answer for row in rows.values() if isinstance(row.answer, float | int)]
    tolerance = _TOLERANCE * pstdev(values) if values else 0.0

    def differ(a: Any, b: Any) -> bool:
        return bool(a != b if isinstance(a, str) else abs(a - b) > tolerance)

    return [
        {"id": id, "answer": row.answer, "by": row.author, "others": row.open}
        for id, row in rows.items()
        if row.answer is not None and any(differ(row.answer, other) for other in row.open.values())
    ]


def agreement(rows: dict[str, Voices]) -> Json | None:
    """Between each second opinion and the answer that stood when it came."""
    pairs = [(row.first, row.said[person]) for row in rows.values() for person in row.seconds]
    if not (pairs := [pair for pair in pairs if None not in pair]):
        return None
    found: Json = {"pairs": len(pairs), "conflicts": len(conflicts(rows))}
    if isinstance(pairs[0][0], str):
        return found | {"share": fmean(a == b for a, b in pairs), "kappa": kappa(*zip(*pairs, strict=True))}
    return found | {"rms_difference": math.sqrt(fmean((a - b) ** 2 for a, b in pairs))}


def workloads(rows: dict[str, Voices], holders: Sequence[str]) -> Json:
    """Each named person's `answers` and `pending` rows. `holders` has a name for each row that is held."""
    answered = Counter(person for row in rows.values() for person, answer in row.said.items() if answer is not None)
    held = Counter(holders)
    return {
        name: {"answers": answered[name], "pending": held[name]} for name in sorted(filter(None, {*answered, *held}))
    }
