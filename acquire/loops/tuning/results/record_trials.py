"""Stores what was told about trials, with the cells that were added beside the results."""

from collections.abc import Sequence

from acquire.loops.core.reader import Answers, Told
from acquire.loops.core.telling import Telling
from acquire.loops.tuning.results.answers import ToldTrial, TrialReader
from acquire.loops.tuning.results.match_answers import Planner
from acquire.loops.tuning.stored import StoredTuning
from acquire.storage.backend import retried
from acquire.storage.store import Store


@retried
def tell_trials(stored: StoredTuning, answers: Answers, *, overrule: bool) -> dict[str, int]:
    told, rows = TrialReader(stored).trials(answers)
    with stored.database.write() as store:
        return record_trials(store, stored, told, rows, "tell", overrule=overrule)


def record_trials(
    store: Store,
    stored: StoredTuning,
    told: Told,
    rows: Sequence[ToldTrial],
    source: str,
    *,
    overrule: bool = False,
    their_ids: Sequence[str] = (),
) -> dict[str, int]:
    """Store the `rows` of what was `told`, with their added cells. `their_ids` are kept where ours differ."""
    shown_in = "`history` and `export --all` show that; plain `export` has only finished trials."
    snapshot = stored.snapshot(store)
    telling = Telling(store, stored.id, told, source, overrule=overrule, shown_in=shown_in)
    log = [] if overrule or all(row.id for row in rows) else store.answer_log(stored.id)
    planner = Planner(snapshot, source, False, telling, log)
    counts = planner.plan_for(rows).save(store, stored.id)
    keys = [planner.keys.get(row, "") for row in range(len(told.ids))]
    if any(others := [id if key and id != key else "" for id, key in zip(their_ids, keys, strict=False)]):
        told.added["id (original)"] = others
    states = {trial.key: trial.state for trial in stored.snapshot(store).trials} if told.added else {}
    telling.finish(keys, {key for key, state in states.items() if state == "done"})
    return counts
