"""One tuning campaign's place in its database, and what it holds at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from acquire.loops.core.stored import StoredCampaign
from acquire.loops.tuning.choosing.queue import QueuedTrial, queued_trials, tried_signatures
from acquire.loops.tuning.importing.earlier import EARLIER, EarlierTrials, load_earlier
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.status import CANDIDATES
from acquire.loops.tuning.trials import StoredTrial, signature, stored_trials
from acquire.spaces.candidates import Candidates
from acquire.spaces.parameters import Point
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord, ProposalRecord
from acquire.storage.store import Store


@dataclass(frozen=True)
class Rows:
    """Every row that a table of candidates has had. Those `withdrawn` or `ruled_out` are not to be proposed."""

    candidates: Candidates
    withdrawn: list[int]
    ruled_out: list[int] = field(default_factory=list)

    def save(self, store: Store, campaign: int) -> None:
        details = {"withdrawn": self.withdrawn, "ruled_out": self.ruled_out}
        content = {"parquet": self.candidates.to_bytes()}
        store.add_part(campaign, CANDIDATES, len(self.candidates), details, content)


@dataclass(frozen=True)
class Snapshot:
    """`pinned` has the values that a round must keep to: the given contexts, and any shared settings that are fixed."""

    record: CampaignRecord
    settings: TuningSettings
    trials: list[StoredTrial]
    rows: Rows | None
    queued: Sequence[QueuedTrial] = ()
    earlier: Sequence[EarlierTrials] = ()
    pinned: Point = field(default_factory=dict)

    @cached_property
    def by_key(self) -> dict[str, StoredTrial]:
        return {trial.key: trial for trial in self.trials}

    @property
    def pending(self) -> list[StoredTrial]:
        return [trial for trial in self.trials if trial.state == "pending"]

    @property
    def candidates(self) -> Candidates | None:
        """The table of candidates, if the campaign has one."""
        return self.rows.candidates if self.rows else None

    @property
    def shown(self) -> dict[str, list[str]]:
        """The columns of a table of candidates that are shown beside a trial, and not learned from."""
        return self.rows.candidates.shown if self.rows else {}

    def known_signatures(self) -> set[frozenset[object]]:
        """Return the signatures of the trials so far and of the queued ones, none of which is to be queued again."""
        return tried_signatures(self.trials) | {signature(trial.point) for trial in self.queued}

    def foreknown(self, id: str) -> dict[str, float]:
        """The results that a table gives for a row before it is tried."""
        if self.rows is None or self.settings.simulate or (row := self.rows.candidates.positions.get(id)) is None:
            return {}
        table = self.rows.candidates
        return {name: cell for name in table.foreknown if isinstance(cell := table.results[name][row], float)}


class StoredTuning(StoredCampaign):
    def __init__(self, database: Database, id: int) -> None:
        super().__init__(database, id)
        self._rows: tuple[int, Rows] | None = None
        self._earlier: tuple[int, list[EarlierTrials]] | None = None
        self._last: Snapshot | None = None  # Kept, with its index, while nothing changes.

    @retried
    def snapshot(self, store: Store | None = None) -> Snapshot:
        if store is None:
            with self.database.read() as opened:
                return self.snapshot(opened)
        record, trials, last = store.campaign(self.id), stored_trials(store, self.id), self._last
        settings = TuningSettings.of(record)
        rows = self._table(store) if settings.table else None
        queued = queued_trials(store, self.id, trials)
        earlier = self._earlier_trials(store) if settings.learn_from else ()
        is_edited = last is None or last.rows is not rows or last.earlier is not earlier
        if last is None or is_edited or (last.record, last.trials, last.queued) != (record, trials, queued):
            self._last = last = Snapshot(record, settings, trials, rows, queued, earlier)
        return last

    def pending(self) -> list[ProposalRecord]:
        return list(self.snapshot().pending)

    def _earlier_trials(self, store: Store) -> list[EarlierTrials]:
        """The same object until `--from` brings others."""
        part = store.parts(self.id, EARLIER)[-1].id
        if self._earlier is None or self._earlier[0] != part:
            self._earlier = part, load_earlier(store, part)
        return self._earlier[1]

    def _table(self, store: Store) -> Rows:
        """The same object until the table is edited."""
        part = store.parts(self.id, CANDIDATES)[-1]
        if self._rows is None or self._rows[0] != part.id:
            table = Candidates.from_bytes(store.content(part.id)["parquet"])
            self._rows = part.id, Rows(table, part.details["withdrawn"], part.details.get("ruled_out", []))
        return self._rows[1]
