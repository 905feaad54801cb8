"""Names a tuning campaign's wild results."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from acquire.data.cells.wild_values import note_new, wild_value_notes
from acquire.loops.tuning.stored import Snapshot, StoredTuning


def wild_result_notes(snapshot: Snapshot) -> Mapping[Any, str]:
    """Word a note for each wild result among the finished trials."""
    done, notes = [trial for trial in snapshot.trials if trial.state == "done"], dict[Any, str]()
    for name in snapshot.settings.space.targets:
        by_id = {trial.key: trial.answer[name] for trial in done if trial.answer and name in trial.answer}
        notes |= wild_value_notes(name, by_id, "Until then, it counts as it is.")
    return notes


@contextmanager
def noting_wild_results(stored: StoredTuning) -> Iterator[None]:
    """Name the results that the block makes wild. There are seldom any, so the earlier ones are searched only then."""
    before = stored.snapshot()
    yield
    if notes := wild_result_notes(stored.snapshot()):
        note_new(notes, wild_result_notes(before))
