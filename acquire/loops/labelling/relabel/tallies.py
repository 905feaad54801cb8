"""Carries the counts of wrong labels over a change of classes, or ends them."""

from dataclasses import replace

from acquire.loops.labelling.answering.answers import answers_by_row
from acquire.loops.labelling.quality.tally import DATASET, SUGGESTIONS, Tally
from acquire.loops.labelling.settings import REPLIES
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.suggestions.stored import FIRST_CHANGE, Suggestions, suggestions_of
from acquire.storage.store import Store


def follow_in_tallies(store: Store, stored: StoredLabelling, before: Suggestions | None) -> None:
    """Call this once the change is stored, with the suggestions as they were `before` it.

    A check of the model's labels ends, as they were frozen under the old names. The tally of the suggestions goes on
    only if it still counts the same rows. Otherwise it loses its checksum, and the next round starts another.
    """
    settings, pool = stored.settings(store), stored.pool(store)
    for part in store.parts(stored.id, REPLIES):
        if FIRST_CHANGE not in part.details:
            store.update_part(part.id, part.details | {FIRST_CHANGE: len(settings.relabelled) - 1})
    if check := Tally.latest(store, stored.id, DATASET):
        check.closed().save(store, stored.id)
    tally, after = Tally.latest(store, stored.id, SUGGESTIONS), suggestions_of(store, stored)
    if tally is None or before is None or after is None:
        return
    about = after.about(pool, answers_by_row(settings, pool, store.proposals(stored.id)), simulate=settings.simulate)
    has_same_rows = list(map(bool, before.labels)) == list(map(bool, after.labels))
    if has_same_rows and (tally.about["checksum"], tally.about["known"]) == (before.checksum, about["known"]):
        rows = (pool.position(entry.id) or 0 for entry in tally.entries)
        entries = [entry._replace(label=after.labels[row]) for entry, row in zip(tally.entries, rows, strict=True)]
        replace(tally, about=about, entries=entries).save(store, stored.id)
    else:
        replace(tally, about=about | {"checksum": None}).save(store, stored.id)
