"""Tallies of wrong labels in one fixed labelling, and the figures that they give. Plain Python, for `status`.

There are two labellings: the suggestions, and the model's labels as they were frozen for a check of the data set.
A tally lists the rows in the order in which they were asked for or answered. Whether each was wrong is looked up
afresh, so a figure follows every `tell`. A listed row with no answer counts against each bound in turn.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from acquire.evaluation.betting import Estimate, total_at_least, total_at_most
from acquire.storage.records import Json, PartRecord
from acquire.storage.store import Store

DATASET, SUGGESTIONS = "dataset check", "suggestion tally"
"""The roles of the stored parts."""


class Entry(NamedTuple):
    """A row, its label, and the model's own `chance` that this is wrong.

    If it was drawn at random, `draw` has the four values of `Design.estimates`, and the bet.
    """

    id: str
    label: str | None
    chance: float
    draw: Sequence[float] | None = None


IsWrong = Callable[[Entry], bool | None]
"""None for a row with no answer."""


@dataclass(frozen=True)
class Tally:
    """Counts the wrong labels among `size` rows. `about` has what only one kind needs, and `part` is its stored id."""

    role: str
    size: int
    about: Json
    entries: Sequence[Entry] = ()
    part: int | None = None
    content: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def latest(cls, store: Store, campaign: int, role: str) -> Self | None:
        parts: list[PartRecord] = store.parts(campaign, role)
        if not parts:
            return None
        details = parts[-1].details
        return cls(
            role, parts[-1].size, details["about"], [Entry(*entry) for entry in details["entries"]], parts[-1].id
        )

    def save(self, store: Store, campaign: int) -> None:
        details = {"about": self.about, "entries": list(map(list, self.entries))}
        if self.part is None:
            store.add_part(campaign, self.role, self.size, details, self.content)
        else:
            store.update_part(self.part, details)

    def extended(self, entries: Iterable[Entry]) -> Self:
        return replace(self, entries=[*self.entries, *entries])

    def closed(self) -> Self:
        """Give up a check of the data set. Its labels are no longer frozen, and its rows may train the model."""
        return replace(self, about=self.about | {"is_open": False})

    def estimates(self, is_wrong: IsWrong, *, if_unanswered: bool) -> list[Estimate]:
        """Each draw's estimate of the total, which adds the wrong labels that were listed before it."""
        found, estimates = 0, []
        for entry in self.entries:
            outcome = if_unanswered if (known := is_wrong(entry)) is None else known
            if entry.draw:
                if_right, if_wrong, least, most, bet = entry.draw
                estimates.append(
                    Estimate(found + (if_wrong if outcome else if_right), found + least, found + most, bet)
                )
            found += outcome
        return estimates

    def count(self, is_wrong: IsWrong, risks: tuple[float, float]) -> "Count":
        """Bound the total. `risks` are those of the lower and of the upper bound."""
        answered = [entry for entry in self.entries if is_wrong(entry) is not None]
        found = sum(bool(is_wrong(entry)) for entry in answered)
        most = found + self.size - sum(entry.label is not None for entry in answered)
        high = total_at_most(self.estimates(is_wrong, if_unanswered=True), found, most, risks[1])
        low = total_at_least(self.estimates(is_wrong, if_unanswered=False), found, high, risks[0])
        drawn = [entry.id for entry in answered if entry.draw]
        # Better draws got larger bets, so the bets also weigh the estimates.
        estimates = replace(self, entries=answered).estimates(is_wrong, if_unanswered=False)
        weight = sum(estimate.bet for estimate in estimates)
        mean = sum(estimate.bet * estimate.value for estimate in estimates) / weight if weight else high
        return Count(found, min(max(mean, low), high), low, high, drawn)


@dataclass(frozen=True)
class Count:
    """The wrong labels `found` so far, and the estimate and bounds of all. `drawn` are the ids that those rest on."""

    found: int
    value: float
    low: float
    high: float
    drawn: list[str]


def if_open(check: Tally | None, rows: int) -> Tally | None:
    """The check, unless it has been given up, or the pool has grown to more `rows` than it has labels for."""
    return check if check and check.about["is_open"] and check.about["rows"] == rows else None
