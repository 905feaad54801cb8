"""Reads from the log what one person has said of each row. A move names the version of this that was on screen."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from acquire.loops.labelling.settings import LabellingSettings
from acquire.storage.records import AnswerRecord, Json
from acquire.storage.store import Store
from acquire.storage.told import cell_log

_NOTE = "note"


@dataclass
class OwnAnswer:
    """One person's last word on a row: an `answer` by target, a skip, or nothing.

    `version` counts their entries, and those by which others replaced theirs, so that a colleague's second opinion
    makes no screen stale. `entries` counts everyone's, for a review. `replacement` stands in place of theirs, and is by
    the `replacer`.
    """

    answer: Json | None = None
    is_skipped: bool = False
    is_opinion: bool = False
    replacement: Json | None = None
    replacer: str | None = None
    version: int = 0
    entries: int = 0

    @property
    def is_given(self) -> bool:
        return self.is_skipped or self.answer is not None

    def follow(self, entry: AnswerRecord, person: str, settings: LabellingSettings) -> None:
        if names := entry.parameters:  # From `relabel`, which is nobody's new word on the row.
            before = map(settings.answer_of, (self.answer or {}, self.replacement or {}))
            self.answer, self.replacement = (settings.by_target(names.get(old, old)) or None for old in before)
            return
        answer = settings.by_target(entry.answer[settings.target]) if entry.answer else None
        self.entries += 1
        if entry.person == person:
            self.version += 1
            self.answer, self.replacement = answer, None
            self.is_skipped, self.is_opinion = entry.state == "skipped", entry.state == "opinion"
        elif self.is_given and not self.is_opinion and entry.state != "opinion":
            self.version += 1
            self.replacement, self.replacer = answer, entry.person
            if answer is None:
                self.answer, self.is_skipped = None, False


def own_answers(store: Store, campaign: int, ids: Collection[str], person: str) -> defaultdict[str, OwnAnswer]:
    found: defaultdict[str, OwnAnswer] = defaultdict(OwnAnswer)
    settings = LabellingSettings.of(store.campaign(campaign))
    for entry in store.answer_log(campaign, ids):
        found[entry.key].follow(entry, person, settings)
    return found


def own_notes(store: Store, campaign: int, ids: Collection[str], person: str) -> dict[str, tuple[str, str]]:
    """Return, by id, the added column for this person's note and its text. A second person gets a column of theirs."""
    cells, theirs = {(c.key, c.name): c for c in cell_log(store, campaign, ids)}, f"{_NOTE} ({person})"
    found = {}
    for id in ids:
        first = cells.get((id, _NOTE))
        column = theirs if (id, theirs) in cells or (first and first.person != person) else _NOTE
        found[id] = column, cells[id, column].value if (id, column) in cells else ""
    return found
