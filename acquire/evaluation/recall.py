"""Bounds the recall of a search from the order in which its finds came, in plain Python.

The one assumption is that each row picked was at least as likely to be a find as a random unread row. A search that
has missed many rows then keeps finding them, so a long stretch with few finds is evidence that few are left. The test
is that of Callaghan and Müller-Hansen (2020), with its risk shared among all the moments at which it could stop early.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

from acquire.evaluation.confidence_bounds import binomial_chance

_MISSED_FOR_EACH_FIND = 10


@dataclass(frozen=True)
class Search:
    """`read` rows were picked, and `unread` are left. `finds` has the number read at each find among those picked.

    `known` finds came in other ways, as with the pool.
    """

    finds: Sequence[int]
    read: int
    unread: int
    known: int = 0

    @property
    def found(self) -> int:
        return self.known + len(self.finds)

    def run(self, finds: int = 0) -> int:
        """Count the latest rows, as far back as they hold no more than this many finds."""
        return self.read - (self.finds[-1 - finds] if finds < len(self.finds) else 0)


def is_shown(search: Search, recall: float, risk: float) -> bool:
    """Whether this recall is reached. However often it is asked, `risk` bounds the chance of saying so too early."""
    fewest_that_fail = math.floor(search.found / recall + 1e-9) + 1 - search.found
    return search.found > 0 and p_value(search, fewest_that_fail) <= risk


def lower_bound(search: Search, risk: float) -> float:
    """Return the highest recall that `is_shown`."""
    ruled_out = 1 + bisect_left(range(1, search.unread + 1), True, key=lambda missed: p_value(search, missed) <= risk)
    return search.found / (search.found + ruled_out - 1) if search.found else 0.0


def rows_to_go(search: Search, recall: float, risk: float) -> int:
    """Count the rows that would show this recall, if none of them were a find."""

    def suffices(more: int) -> bool:
        return is_shown(replace(search, read=search.read + more, unread=search.unread - more), recall, risk)

    return bisect_left(range(search.unread), True, key=suffices)


def p_value(search: Search, missed: int) -> float:
    """Test whether `missed` or more finds are among the unread rows.

    It looks at the run since the last find. From 30 missed rows on it also looks further back, at stretches that hold
    3, 9, 27... finds, up to a tenth as many as are missed. With fewer missed, those cost more risk than they repay.
    """
    stretches, further = [0], 3
    while further * _MISSED_FOR_EACH_FIND <= missed:
        stretches, further = [*stretches, further], 3 * further
    # A number is ruled out only with all that are larger, of which the next to add a stretch may be the hardest.
    larger = _least_chance(search, further * _MISSED_FOR_EACH_FIND, [*stretches, further])
    return max(_least_chance(search, missed, stretches), larger)


def _least_chance(search: Search, missed: int, stretches: Sequence[int]) -> float:
    """The p-value of the most telling stretch. Each is named by the finds that it holds, and has an equal risk."""
    if missed > search.unread:
        return 0.0
    runs = {finds: search.run(finds) for finds in stretches if finds <= len(search.finds)}
    least = min(_chance_of_ever(finds, run / (run + search.unread), missed) for finds, run in runs.items())
    return min(len(stretches) * least, 1.0)


def _chance_of_ever(finds: int, share: float, missed: int) -> float:
    """Bound the chance that a random order ever reads this `share` of what is left with so few finds.

    That could happen with `missed` rows still to find, or at an earlier moment with one more, and so on. This is the
    sum of those binomial tails, in closed form. Drawing without replacement only makes each smaller.
    """
    if share == 0:
        return 1.0
    there, total = missed + finds, 0.0
    for seen in range(finds + 1):
        total += (finds + 1 - seen) * binomial_chance(seen, there, share)
    return total / share
