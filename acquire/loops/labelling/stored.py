"""One labelling campaign's place in its database, with its rows kept in memory once read."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Self

from acquire.data.cells.text import text_column
from acquire.data.pools.arrays import ArrayFile
from acquire.data.pools.labels import MOST_CLASSES
from acquire.data.pools.pool import Part, Pool, Schema
from acquire.loops.core.stored import StoredCampaign
from acquire.loops.labelling.relabel.asked_again import kept_by_row, split_into
from acquire.loops.labelling.settings import LabellingSettings
from acquire.storage.backend import damaged
from acquire.storage.database import Database
from acquire.storage.records import Json, PartRecord, ProposalRecord
from acquire.storage.store import Store


def rows_of(proposals: Iterable[ProposalRecord]) -> list[int]:
    return [proposal.position for proposal in proposals if proposal.position is not None]


def pool_schema(settings: LabellingSettings) -> Schema:
    schema = Schema(**settings.schema)
    return replace(schema, shape=None if schema.shape is None else tuple(schema.shape))


def test_schema(schema: Schema) -> Schema:
    """Test rows need no ids."""
    unused_id: Json = {schema.id_column: "unused"} if schema.id_column else {}
    return replace(schema, id_column=None, kinds=schema.kinds | unused_id)


def _relabelled(part: Part, record: PartRecord, schema: Schema) -> Part:
    """Give a part's labels the names that they have now. Its stored bytes never change."""
    if not (names := record.details.get("relabelled")):
        return part
    labels = text_column(names.get(label, label) for label in part.columns[schema.target].to_pylist())
    return replace(part, columns={**part.columns, schema.target: labels})


@dataclass(frozen=True)
class PackedPart:
    """A part as it is stored. Packing takes time, so it comes before the transaction."""

    size: int
    details: Json
    content: Mapping[str, bytes]

    @classmethod
    def of(cls, part: Part, schema: Schema) -> Self:
        counts, content = part.columns[schema.target].value_counts().to_pylist(), part.to_bytes()
        labels = Counter({entry["values"]: entry["counts"] for entry in counts if entry["values"]})
        details = {
            "labelled": labels.total(),
            "labels": dict(labels.most_common()),
            "spellings": dict(part.spellings),
            "file": part.file and asdict(part.file),
            "sha256": hashlib.sha256(content["parquet"]).hexdigest(),
        }
        return cls(len(part), details, content)

    def save(self, store: Store, campaign: int, role: str) -> None:
        details = self.details
        settings = LabellingSettings.of(store.campaign(campaign))
        if not settings.target_task.has_classes and not settings.targets:  # Each value may be distinct.
            details = details | {"labels": dict(islice(details["labels"].items(), MOST_CLASSES))}
        store.add_part(campaign, role, self.size, details, self.content)


class StoredLabelling(StoredCampaign):
    def __init__(self, database: Database, id: int) -> None:
        super().__init__(database, id)
        self._read: dict[str, tuple[list[PartRecord], Pool]] = {}

    def settings(self, store: Store) -> LabellingSettings:
        return LabellingSettings.of(store.campaign(self.id))

    def pool(self, store: Store) -> Pool:
        """The same object until rows are added."""
        return self._rows(store, "pool", pool_schema(self.settings(store)))

    def extra_rows(self, store: Store, role: str) -> Pool | None:
        """The `test` rows, or the `targets`."""
        rows = self._rows(store, role, test_schema(pool_schema(self.settings(store))))
        return rows if rows.parts else None

    def classes_in_use(self, store: Store, settings: LabellingSettings | None = None) -> list[str]:
        """Those that came with the pool or the test rows, those answered or made by a split, and the one sought.

        `settings` may be those of one of several targets.
        """
        settings = settings or self.settings(store)
        if not settings.target_task.has_classes:
            return []
        parts = [*store.parts(self.id, "pool"), *store.parts(self.id, "test")]
        given = (label for part in parts for label in part.details["labels"])
        answered = (value for answer in store.distinct_answers(self.id) for value in answer.values())
        parts_of_splits = split_into(settings)
        kept = kept_by_row(store.proposals(self.id)).values() if parts_of_splits else ()
        named = [*parts_of_splits, *kept, *filter(None, [settings.find])]
        return sorted(settings.own_classes([*given, *answered, *named]))

    def _rows(self, store: Store, role: str, schema: Schema) -> Pool:
        records = store.parts(self.id, role)
        if role not in self._read or self._read[role][0] != records:
            self._read[role] = records, Pool(schema, [_relabelled(self._part(store, r), r, schema) for r in records])
        return self._read[role][1]

    def _part(self, store: Store, record: PartRecord) -> Part:
        content, file = store.content(record.id), record.details["file"]
        try:
            return Part.from_bytes(
                content, record.details["spellings"], file and ArrayFile(**file), record.details.get("sha256")
            )
        except (ValueError, OSError, KeyError) as error:
            raise damaged(self.database.name, f"its rows cannot be read: {error}") from None
