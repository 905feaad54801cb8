"""Settles the task of a campaign that began with no answer and no --task, if a labelling tool shows it to be tags."""

from dataclasses import replace

from acquire.data.files import label_studio
from acquire.data.pools.tags import typed_tags
from acquire.loops.core.reader import Told
from acquire.loops.labelling.stored import StoredLabelling
from acquire.notes import note
from acquire.storage.store import Store


def settle_task(store: Store, stored: StoredLabelling, told: Told) -> None:
    """Switch to tags if the first answers come from a form that lets people tick several, and one did."""
    settings = stored.settings(store)
    is_plain = settings.surrogate == settings.strategy == "auto" and not (settings.until or settings.find)
    if told.origin != label_studio.ORIGIN or not settings.is_task_open or not is_plain or settings.has_suggestions:
        return
    has_list = any(cell.startswith("[") and len(typed_tags(cell)) > 1 for cell in told.cells(settings.target))
    if has_list and not stored.classes_in_use(store):
        store.update_campaign(stored.id, settings=replace(settings, task="tags", is_task_open=False).to_json())
        note("Some rows have several choices ticked, so the campaign now takes tags, as with --task tags.")
