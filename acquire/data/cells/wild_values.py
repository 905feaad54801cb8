"""Finds wild values: the few answers that lie so far beyond all others that they may be slips, such as 552 for 55.2."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquire.notes import note

_FEWEST = 8
_MOST_WILD = 5
_NEIGHBOURS = 4
# Up to about this ratio of the largest distance to the upper quartile of distances, a tail is short.
_SHORT_TAIL = 1.8
_ROWS_FOR_EACH = 40


def wild_values(values: Sequence[float]) -> list[int]:
    """Return the positions of the wild values.

    A value's distance from the median is compared with the largest among the rest. It must be over 1.5 times that,
    and more where the rest are few, or have a long tail themselves. No more than five are wild.
    """
    if len(values) < _FEWEST:
        return []
    numbers = np.asarray(values, dtype=np.float64)
    distances = np.abs(numbers - np.median(numbers))
    order = np.argsort(distances, kind="stable")
    for count in range(min(1 + len(values) // _ROWS_FOR_EACH, _MOST_WILD), 0, -1):
        rest, wild = order[:-count], order[-count:]
        farthest, usual = distances[rest[-1]], np.quantile(distances[rest], 0.75)
        factor = max(1.5, (farthest / (usual or 1) / _SHORT_TAIL) ** 2) + 20 / len(values)
        if usual and distances[wild[0]] > factor * farthest:
            return sorted(wild.tolist())
    return []


def without_wild_values(values: Sequence[float], features: NDArray[Any]) -> list[float]:
    """Move each wild value into the range of those of its nearest rows. `features` is `[values, any]`.

    A true extreme stays extreme if the rows around it are, and a slip becomes ordinary.
    """
    moved, wild = list(values), wild_values(values)
    for place in wild:
        order = np.argsort(np.square(features - features[place]).sum(1), kind="stable")
        near = [values[row] for row in order[~np.isin(order, wild)][:_NEIGHBOURS]]
        moved[place] = min(max(values[place], min(near)), max(near))
    return moved


def wild_value_notes(name: str, by_id: Mapping[str, float], treatment: str) -> dict[tuple[str, str, float], str]:
    """Word a note for each wild value of the column `name`, by column, id and value. `treatment` ends it."""
    ids, values = list(by_id), list(by_id.values())
    wild = wild_values(values)
    rest = np.delete(values, wild)
    return {
        (name, ids[place], values[place]): (
            f"The {name!r} of id {ids[place]!r}, {values[place]:g}, lies far beyond the other {len(rest):,}, which run "
            f"from {rest.min():g} to {rest.max():g}. If it is a slip, tell the right value. {treatment}"
        )
        for place in wild
    }


@contextmanager
def noting_new(notes: Callable[[], Mapping[Any, str]]) -> Iterator[None]:
    """Give those of the `notes` that the block brings about, so that a value is named once."""
    before = notes()
    yield
    note_new(notes(), before)


def note_new(notes: Mapping[Any, str], before: Mapping[Any, str]) -> None:
    """Give those of the `notes` whose keys were not there `before`."""
    for key, text in notes.items():
        if key not in before:
            note(text)
