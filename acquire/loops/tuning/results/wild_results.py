"""Names a tuning campaign's wild results."""

from collections.abc import Mapping
from typing import Any

from acquire.data.cells.wild_values import wild_value_notes
from acquire.loops.tuning.stored import StoredTuning
from acquire.loops.tuning.trials import finished


def wild_result_notes(stored: StoredTuning) -> Mapping[Any, str]:
    """Word a note for each wild result among the finished trials."""
    snapshot, notes = stored.snapshot(), dict[Any, str]()
    done = finished(snapshot.trials)
    for name in snapshot.settings.space.targets:
        by_id = {id: results[name] for id, results in done.items() if name in results}
        notes |= wild_value_notes(name, by_id, "Until then, it counts as it is.")
    return notes
