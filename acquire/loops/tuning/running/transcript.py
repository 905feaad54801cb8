"""What a trial has reported so far: `loss=0.31`, a JSON object, or a bare number; with a `step`, as progress."""

import json
import math
import re
from collections import deque
from collections.abc import Mapping, Sequence

from acquire.errors import listed

_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf(?:inity)?)"
# A number must end there: not 0,31 or 3/10 or 1.2.3. A percent sign or a full stop may follow.
_VALUE = rf"\s*=\s*(?:tensor\(|np\.float\d+\()?({_NUMBER})(?!\w|[.,/:]\d)"
_BOUNDARY = r"(?<![\w./@-])"
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LARGEST = 1e100


class Transcript:
    """`results` has the latest value under each name, and `curve` each step's."""

    def __init__(self, targets: Sequence[str], *, takes_bare_number: bool) -> None:
        self.results: dict[str, float] = {}
        self.curve: dict[float, dict[str, float]] = {}
        self.last_line = ""
        self.recent: deque[str] = deque(maxlen=200)
        self._targets, self._takes_bare_number = targets, takes_bare_number
        self._has_final = False
        self._unread: str | None = None
        self._last_step, self._steps_before = -math.inf, 0.0
        self._names = {name.casefold(): name for name in [*targets, "step"]}
        known = "|".join(map(re.escape, sorted(self._names.values(), key=len, reverse=True)))
        self._pairs = re.compile(rf"{_BOUNDARY}({known}|[^\W\d][\w./@-]*){_VALUE}", re.IGNORECASE)
        self._mention = re.compile(rf'{_BOUNDARY}({"|".join(map(re.escape, targets))})(\s*=|"\s*:)', re.IGNORECASE)

    def hear(self, line: str) -> bool:
        """Whether the line was a progress report."""
        self.recent.append(line.strip())
        if not (line := _COLOURS.sub("", line).strip()):
            return False
        self.last_line = line
        if self._mention.search(line) and not self._has_final:
            self._unread = line  # Until `take` finds a result in it, or in a later line.
        if line.startswith("{"):
            try:
                return self.take(json.loads(line, parse_int=float))
            except (ValueError, RecursionError):
                pass
        return "=" in line and self.take({name: float(number) for name, number in self._pairs.findall(line)})

    def take(self, report: Mapping[str, object]) -> bool:
        """Other numbers are kept only from a report that has one of the targets."""
        numbers = {
            self._names.get(name.casefold(), name): float(value)
            for name, value in report.items()
            if isinstance(value, int | float)
        }
        step = numbers.pop("step", None)
        if not any(name in numbers for name in self._targets):
            return False
        self.results |= numbers
        self._has_final, self._unread = step is None, None
        if step is None or not math.isfinite(step):
            return False
        if step < self._last_step:  # Another fold of a cross-validation carries the curve on.
            self._steps_before += self._last_step - step + 1
        self._last_step, step = step, step + self._steps_before
        self.curve[step] = self.curve.get(step, {}) | sound(numbers)
        return True

    def finish(self) -> str | None:
        """Why the results will not do, if they will not."""
        if self._takes_bare_number and not self._has_final and re.fullmatch(_NUMBER, self.last_line, re.IGNORECASE):
            self.results[self._targets[0]] = float(self.last_line)
        elif self._unread:
            return f"its result is no number, in {self._unread[:200]!r}"
        if missing := [name for name in self._targets if name not in self.results]:
            return f"it reported no {listed(missing)}"
        wrong = next((name for name in self._targets if name not in sound(self.results)), None)
        return f"{wrong} was {self.results[wrong]}" if wrong else None


def sound(results: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in results.items() if abs(value) <= _LARGEST}
