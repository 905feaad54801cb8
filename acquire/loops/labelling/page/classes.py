"""Adds a class to a fixed list. Where the list is open, an answer makes a class."""

from acquire.data.cells.marks import without_marks
from acquire.data.cells.text import cell_text
from acquire.data.pools.labels import gist
from acquire.errors import InputError
from acquire.loops.labelling.options import Changes
from acquire.loops.labelling.stored import StoredLabelling
from acquire.storage.backend import retried


@retried
def add_class(stored: StoredLabelling, target: str, name: str, description: str) -> None:
    """Put a class at the end of a target's list. One transaction reads and writes it, as two people may add at once."""
    with stored.database.write() as store:
        settings, name = stored.settings(store), cell_text(name)
        one = next((one for one in settings.each_target() if one.target == target), None)
        if not (name and one and one.classes):
            raise InputError("Choose a question that has a fixed list of classes, and type the new name.")
        if alike := [known for known in one.classes if gist(known) == gist(name)]:
            raise InputError(f"“{alike[0]}” is on the list already.")
        if not all(without_marks([name], one.missing)):
            raise InputError(f"“{name}” stands for no answer in this campaign. Choose another name.")
        described = {known: (one.descriptions or {}).get(known, "") for known in one.classes} | {name: description}
        one = Changes(classes=described).applied_to(one)
        store.update_campaign(stored.id, settings=settings.with_target(one).to_json())
