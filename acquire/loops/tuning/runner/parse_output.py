"""Collects a trial's results and progress from what it prints, on either stream.

Scripts print the same name in several ways, such as a result on standard output and a running mean in a progress bar.
So each `Form` is collected apart, and the clearest that has a name decides it. That also makes the outcome independent
of how the two streams interleave.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from acquire.errors import listed
from acquire.loops.tuning.runner import log_formats
from acquire.loops.tuning.runner.log_formats import COUNTERS, NUMBER, LineReader

_LARGEST = 1e100
_LONGEST_READ = 2**20
_MOST_NAMES_KEPT = 12
_ROUNDING = 5e-3  # Logs have as few as three digits.

Reports = dict[float, dict[str, float]]
"""The numbers that were reported at each step."""


class Form(IntEnum):
    """Where a number was found, the clearest first."""

    FILE = 0
    PLAIN = 1
    LOG = 2
    BAR = 3
    STDERR_LOG = 4
    STDERR_BAR = 5


@dataclass
class _Series:
    """The reports of one form. `values` are all those of the first target."""

    results: dict[str, float] = field(default_factory=dict)
    curve: Reports = field(default_factory=dict)
    values: list[float] = field(default_factory=list)
    is_final: bool = False
    says_step: bool = False
    may_revise_step: bool = False
    last_step: float = -math.inf
    steps_before: float = 0.0

    def add_step(self, step: float, numbers: Mapping[str, float]) -> None:
        if step < self.last_step:  # Another fold of a cross-validation carries the curve on.
            self.steps_before += self.last_step - step + 1
        self.last_step, step = step, step + self.steps_before
        self.curve[step] = self.curve.get(step, {}) | sound(numbers)


@dataclass
class _Stream:
    """`epoch` is the one last announced. `unread` is a line that gave a target something that is no number."""

    last_line: str = ""
    epoch: float | None = None
    counts_in_steps: bool = False
    unread: str | None = None
    is_unread_a_result: bool = False


class OutputParser:
    """Collects a trial's reports. `known` are results that it need not report."""

    def __init__(
        self, targets: Sequence[str], *, takes_bare_number: bool, known: Mapping[str, float] | None = None
    ) -> None:
        self.last_error = ""
        self.other_names: dict[str, None] = {}
        self._targets, self._takes_bare_number, self._known = targets, takes_bare_number, dict(known or {})
        self._reader = LineReader(targets)
        self._series = {form: _Series() for form in Form}
        self._stdout, self._stderr = _Stream(), _Stream()
        self._bare: dict[str, float] = {}
        self._cost: dict[str, float] = {}

    @property
    def last_line(self) -> str:
        return self._stdout.last_line or self._stderr.last_line

    @property
    def results(self) -> dict[str, float]:
        """The latest value under each name, from the forms that decide a target."""
        results = dict(self._known)
        for form in sorted({form for name in self._targets if (form := self._deciding(name)) is not None})[::-1]:
            results |= self._series[form].results
        return self._cost | results | self._bare

    @property
    def curve(self) -> Reports:
        return self._with_curve().curve

    @property
    def settled_curve(self) -> Reports:
        """The curve without its last step, if that may yet be revised, as a progress bar's is."""
        series = self._with_curve()
        return dict(list(series.curve.items())[:-1]) if series.may_revise_step else series.curve

    def read_line(self, line: str, *, is_stderr: bool = False) -> bool:
        """Parse a line, and return whether it reported a new step."""
        stream = self._stderr if is_stderr else self._stdout
        is_quoted_code = line.startswith("  ") and "Warning: " in stream.last_line
        if not (line := log_formats.without_terminal_codes(line[-_LONGEST_READ:])):
            return False
        stream.last_line, is_bar = line, log_formats.is_bar(line)
        if is_stderr and not is_bar:
            self.last_error = line
        if (epoch := log_formats.heading_epoch(line)) is not None:
            stream.epoch = epoch
        if is_quoted_code:
            return False
        if "cost" in line and not is_stderr and (cost := self._reader.plain(line).get("cost")) is not None:
            self._cost = {"cost": cost}  # What a trial cost is kept even from a line of its own.
        if not self._reader.has_target(line):
            self._note_names(line)
            return False
        plain, logged = self._reader.plain(line), self._reader.logged(line)
        self._note_unread(line, stream, is_read=self._has_target(plain | logged))
        if not self._has_target(plain | logged):
            self._note_names(line)
            return False
        if "step" in plain and not is_bar:
            stream.counts_in_steps = True
        # Once a script has said `step=`, an epoch on another line is only a remark, as in `best epoch=3 loss=0.2`.
        stated = plain.get("step", None if stream.counts_in_steps else self._reader.step(line))
        step = stream.epoch if stated is None and not stream.counts_in_steps else stated
        may_revise = is_bar or stated is None
        if is_stderr or is_bar:
            form = Form.BAR if not is_stderr else Form.STDERR_BAR if is_bar else Form.STDERR_LOG
            return self._record(form, logged | plain, step, may_revise=may_revise)
        progress = self._series[Form.PLAIN]
        if progress.curve and not progress.is_final and self._reader.is_summary(line):
            return self._record(Form.PLAIN, logged, None)
        is_new = self._record(Form.PLAIN, plain, step, may_revise=may_revise, is_final=stated is None)
        rest = {name: value for name, value in logged.items() if name not in plain}
        return self._record(Form.LOG, rest, step, may_revise=may_revise) or is_new

    def take(self, report: Mapping[str, object], form: Form = Form.PLAIN) -> bool:
        """Record a report that came as data, and return whether it reported a new step."""
        numbers = self._reader.named(log_formats.numbers_in(report))
        return self._record(form, numbers, numbers.get("step"))

    def finish(self) -> str | None:
        """Settle the results, and return what is wrong with them, if anything."""
        last, forms = self._stdout.last_line, [self._deciding(name) for name in self._targets]
        if self._takes_bare_number and re.fullmatch(NUMBER, last, re.IGNORECASE) and self._is_result(float(last)):
            self._bare = {self._targets[0]: float(last)}
        elif self._stdout.unread and set(forms) != {Form.FILE} and (self._stdout.is_unread_a_result or None in forms):
            return f"its result is no number, in {self._stdout.unread[:200]!r}"
        results = self.results
        if missing := [name for name in self._targets if name not in results]:
            return f"it reported no {listed(missing)}"
        wrong = next((name for name in self._targets if name not in sound(results)), None)
        return f"{wrong} was {results[wrong]}" if wrong else None

    def _is_result(self, bare: float) -> bool:
        """Return whether a bare last line is the result. A named value beats it, unless that is only progress."""
        if (form := self._deciding(self._targets[0])) is None:
            return True
        series = self._series[form]
        if form is Form.FILE:
            return False
        if series.says_step or form is Form.STDERR_BAR:
            return True
        if form is Form.PLAIN or len(values := series.values) < 2:
            return False
        # A script that logs each epoch may end by printing the best of them, with more digits.
        margin = _ROUNDING * abs(bare) + 5e-5
        return min(values) - margin <= bare <= max(values) + margin or (form is Form.STDERR_LOG and bare % 1 != 0)

    def _record(
        self, form: Form, report: Mapping[str, float], step: float | None, *,
        may_revise: bool = False, is_final: bool = False,
    ) -> bool:  # fmt: skip
        if not self._has_target(report):
            return False
        series, numbers = self._series[form], {name: value for name, value in report.items() if name != "step"}
        series.results |= numbers
        series.values += [numbers[self._targets[0]]] if self._targets[0] in numbers else []
        series.is_final, series.says_step = is_final or step is None, "step" in report
        if step is None or not math.isfinite(step):
            return False
        steps, series.may_revise_step = len(series.curve), may_revise
        series.add_step(step, {n: v for n, v in numbers.items() if n.lower() not in COUNTERS or n in self._targets})
        return len(series.curve) > steps

    def _note_unread(self, line: str, stream: _Stream, *, is_read: bool) -> None:
        """Remember a result that is no number, such as `loss=0,31`, until a later line gives one."""
        plain = self._series[Form.PLAIN]
        if is_read:
            stream.unread = None
        elif (assigned := self._reader.assigned(line)) is not None and (plain.says_step or not plain.results):
            # `loss='mse'` is a setting, unless it is the last word after progress reports.
            is_setting = re.match(r"""['"<]|(?!null|None)[^\W\d]""", assigned)
            stream.unread, stream.is_unread_a_result = line, plain.says_step or not is_setting

    def _note_names(self, line: str) -> None:
        """Remember what else is reported, which helps with a misnamed objective."""
        if len(self.other_names) < _MOST_NAMES_KEPT and not any(s.results for s in self._series.values()):
            self.other_names |= dict.fromkeys(self._reader.logged(line[:1000]))

    def _has_target(self, report: Mapping[str, float]) -> bool:
        return any(name in report for name in self._targets)

    def _deciding(self, name: str) -> Form | None:
        return next((form for form, series in self._series.items() if name in series.results), None)

    def _with_curve(self) -> _Series:
        """Return the clearest series that has progress reports. One report alone may be a closing summary."""
        # A file is read only at the end, so running trials can be compared only on what they print.
        file_last = sorted(Form, key=lambda form: form is Form.FILE)
        candidates = [self._series[form] for form in file_last if self._series[form].curve]
        return next((s for s in candidates if len(s.curve) > 1), candidates[0] if candidates else _Series())


def sound(results: Mapping[str, float]) -> dict[str, float]:
    """Leave out the results that are NaN, infinite or too large for a model."""
    return {name: value for name, value in results.items() if abs(value) <= _LARGEST}
