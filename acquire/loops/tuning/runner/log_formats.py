"""Finds the named numbers, and the progress, in one line of a script's output. Nothing is remembered here."""

import json
import re
from collections.abc import Mapping, Sequence

NUMBER = r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|nan|inf(?:inity)?)"
COUNTERS = ("epoch", "iteration", "iter", "round", "global_step")
"""Besides `step`, the names that count a trial's progress, in order of preference."""

_BOUNDARY = r"(?<![\w./@-])"
_NAME = r"[^\W\d][\w./@-]*"
_WRAPPER = r"(?:tensor\(|np\.float\d+\()?"
_LOGGED_WRAPPER = r"(?:(?:tensor|array|np\.float\d+|np\.int\d+)\(\[?)?"
# A number must end there: not 0,31 or 3/10 or 1.2.3. A percent sign or a full stop may follow.
_END = r"(?!\w|[.,/:]\d)"
_NO_BAR = r"(?!\d*%\|)"
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x08")
_BAR = re.compile(r"%\||\d(?:it/s|s/it)\b|\[\d+:\d\d[<,]")
_BOOSTING_ROUND = re.compile(r"(?:^|[\s:])\[(\d+)\](?:#011|\s)+(?=[^\s:]+(?:'s \S+|-\S+):)|^(\d+):\t")
_COUNT = re.compile(
    rf"""{_BOUNDARY}(step|{"|".join(COUNTERS)})['"]?[\s:=#[]+['"]?(\d+(?:\.\d+)?)(?![\d%])""", re.IGNORECASE
)
_CLOSING = re.compile(r"^(?:best|final)\b|\bbest[ _](?:epoch|iter)", re.IGNORECASE)
_HEADING = re.compile(r"\bepoch[\s:#[]+(\d+)\b", re.IGNORECASE)


def without_terminal_codes(line: str) -> str:
    return _TERMINAL_CODES.sub("", line).strip()


def is_bar(line: str) -> bool:
    """Return whether this is one drawing of a progress bar, such as tqdm's."""
    return bool(_BAR.search(line))


def heading_epoch(line: str) -> float | None:
    """Return the epoch that a line such as `Epoch 3/10` announces."""
    return float(match[1]) if (match := _HEADING.search(line)) and not _CLOSING.search(line) else None


def numbers_in(report: Mapping[str, object]) -> dict[str, float]:
    return {name: float(value) for name, value in report.items() if isinstance(value, int | float)}


class LineReader:
    """Reads lines for the `targets`, whatever their letter case."""

    def __init__(self, targets: Sequence[str]) -> None:
        self._targets = targets
        self._names = {name.casefold(): name for name in [*targets, "step"]}
        known = sorted(self._names.values(), key=len, reverse=True)
        exact, wanted = ("|".join(map(re.escape, names)) for names in (known, targets))
        # `Val Loss` is `val_loss`.
        loose = "|".join(re.escape(name).replace("_", "[_ ]") for name in known if name != "step")
        self._names = {name.replace("_", " ").casefold(): name for name in targets} | self._names
        flags = re.IGNORECASE
        self._plain = re.compile(rf"{_BOUNDARY}({exact}|{_NAME})\s*=\s*{_WRAPPER}({NUMBER}){_END}", flags)
        self._logged = re.compile(
            rf"""{_BOUNDARY}(?:({loose})['"]?\s*[:=]|({_NAME})['"]?(?::\s|\s*=))\s*{_NO_BAR}['"]?{_LOGGED_WRAPPER}"""
            rf"({NUMBER}){_END}|{_BOUNDARY}({loose})[\s│|]+(?=[+-]?\d*\.\d|nan)({NUMBER}){_END}",
            flags,
        )
        self._boosted = re.compile(rf"([^\s:]+):\s?({NUMBER}){_END}", flags)
        self._summary = re.compile(rf"(?:(?:final|best)\s+)?(?:{loose})\s*:\s*{NUMBER}%?", flags)
        self._has_target = re.compile(loose, flags)
        self._mention = re.compile(rf'{_BOUNDARY}(?:{wanted})(?:\s*=|"\s*:)\s*(.{{0,4}})', flags)

    def has_target(self, line: str) -> bool:
        return bool(self._has_target.search(line))

    def assigned(self, line: str) -> str | None:
        """Return the start of what the line assigns to a target, number or not."""
        return match[1] if (match := self._mention.search(line)) else None

    def is_summary(self, line: str) -> bool:
        """Return whether the line is only a result, like `Final loss: 0.3`."""
        return bool(self._summary.fullmatch(line))

    def named(self, report: Mapping[str, float]) -> dict[str, float]:
        """Return the report with each target spelt as the space spells it."""
        return {self._names.get(name.casefold(), name): value for name, value in report.items()}

    def plain(self, line: str) -> dict[str, float]:
        """Read acquire's own forms: `loss=0.31`, or a line of JSON."""
        if line.startswith("{"):
            try:
                return self.named(numbers_in(json.loads(line, parse_int=float)))
            except (ValueError, RecursionError):
                pass
        return self.named({name: float(number) for name, number in self._plain.findall(line)})

    def logged(self, line: str) -> dict[str, float]:
        """Read the forms that libraries log in: `loss: 0.31`, `{'loss': 0.31}`, `loss 0.31`, `[3] test-rmse:0.31`."""
        report: dict[str, float] = {}
        if _BOOSTING_ROUND.search(line):
            for name, number in self._boosted.findall(line):
                # The last data set stands for the metric, as it does in XGBoost's own early stopping.
                metric = name.partition("-")[2]
                report |= dict.fromkeys([name, metric] if metric.casefold() in self._names else [name], float(number))
        for target, other, number, spaced, spaced_number in self._logged.findall(line):
            report[target or other or spaced] = float(number or spaced_number)
        return self.named(report)

    def step(self, line: str) -> float | None:
        """Return the progress that a line states, as in `epoch=3`, `Epoch 3/10`, `'epoch': 3.0` or `[3]`."""
        if _CLOSING.search(line):
            return None
        if match := _BOOSTING_ROUND.search(line):
            return float(match[1] or match[2])
        counts = {name.lower(): float(number) for name, number in _COUNT.findall(line)}
        # Beside an epoch, a logged step usually counts that epoch's batches.
        usable = (name for name in (*COUNTERS, "step") if name in counts and self._names.get(name) not in self._targets)
        return next((counts[name] for name in usable), None)
