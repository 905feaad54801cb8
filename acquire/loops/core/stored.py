"""One campaign's place in its database."""

from collections.abc import Collection

from acquire.storage import told
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord, ProposalRecord
from acquire.storage.version import campaign_version


class StoredCampaign:
    """Reads a campaign of any kind. A kind's subclass keeps its rows in memory once they are read."""

    def __init__(self, database: Database, id: int) -> None:
        self.database, self.id = database, id

    @retried
    def record(self) -> CampaignRecord:
        with self.database.read() as store:
            return store.campaign(self.id)

    @retried
    def version(self) -> str:
        with self.database.read() as store:
            return campaign_version(store, self.id)

    @retried
    def proposals(self) -> list[ProposalRecord]:
        with self.database.read() as store:
            return store.proposals(self.id)

    def pending(self) -> list[ProposalRecord]:
        return [proposal for proposal in self.proposals() if proposal.state == "pending"]

    @retried
    def cell_log(self, ids: Collection[str] | None = None) -> list[told.AddedCell]:
        with self.database.read() as store:
            return told.cell_log(store, self.id, ids)

    def added_cells(self, ids: Collection[str] | None = None) -> told.Cells:
        """The cells that people added beside these rows or trials, as they stand."""
        return told.standing_cells(self.cell_log(ids))

    @retried
    def added_names(self) -> list[str]:
        with self.database.read() as store:
            return told.added_names(store, self.id)
