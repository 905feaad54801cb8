"""One tuning campaign's place in its database, and what it holds at one moment."""

from dataclasses import dataclass
from functools import cached_property

from acquire.data.candidates import Candidates
from acquire.loops.tuning.reports import CANDIDATES
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.trials import StoredTrial, stored_trials
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord
from acquire.storage.store import Store


@dataclass(frozen=True)
class Rows:
    """Every row that a table of candidates has had. The `withdrawn` ones are not to be proposed."""

    candidates: Candidates
    withdrawn: list[int]

    def save(self, store: Store, campaign: int) -> None:
        details, content = {"withdrawn": self.withdrawn}, {"parquet": self.candidates.to_bytes()}
        store.add_part(campaign, CANDIDATES, len(self.candidates), details, content)


@dataclass(frozen=True)
class Snapshot:
    record: CampaignRecord
    settings: TuningSettings
    trials: list[StoredTrial]
    rows: Rows | None

    @cached_property
    def by_key(self) -> dict[str, StoredTrial]:
        return {trial.key: trial for trial in self.trials}

    @property
    def pending(self) -> list[StoredTrial]:
        return [trial for trial in self.trials if trial.state == "pending"]

    def foreknown(self, id: str) -> dict[str, float]:
        """The results that a table gives for a row before it is tried."""
        if self.rows is None or self.settings.simulate or (row := self.rows.candidates.positions.get(id)) is None:
            return {}
        table = self.rows.candidates
        return {name: cell for name in table.foreknown if isinstance(cell := table.results[name][row], float)}


class StoredTuning:
    def __init__(self, database: Database, id: int) -> None:
        self.database = database
        self.id = id
        self._rows: tuple[int, Rows] | None = None
        self._last: Snapshot | None = None  # Kept, with its index, while nothing changes.

    @retried
    def snapshot(self, store: Store | None = None) -> Snapshot:
        if store is None:
            with self.database.read() as opened:
                return self.snapshot(opened)
        record, trials, last = store.campaign(self.id), stored_trials(store, self.id), self._last
        settings = TuningSettings.of(record)
        rows = self._table(store) if settings.table else None
        if last is None or last.rows is not rows or (last.record, last.trials) != (record, trials):
            self._last = last = Snapshot(record, settings, trials, rows)
        return last

    def _table(self, store: Store) -> Rows:
        """The same object until the table is edited."""
        part = store.parts(self.id, CANDIDATES)[-1]
        if self._rows is None or self._rows[0] != part.id:
            self._rows = (
                part.id,
                Rows(Candidates.from_bytes(store.content(part.id)["parquet"]), part.details["withdrawn"]),
            )
        return self._rows[1]
