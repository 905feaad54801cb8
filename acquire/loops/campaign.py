"""What every kind of campaign offers."""

from collections.abc import Iterable
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from acquire.loops import reports, skipping
from acquire.loops.changes import id_list
from acquire.storage.backend import retried
from acquire.storage.database import Database

if TYPE_CHECKING:
    pass


class Campaign:
    """All of its state is in the database, so it needs no closing."""

    def __init__(self, database: Database, id: int, name: str) -> None:
        self.name, self._database, self._id = name, database, id
        self._cluster: str | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} in {self._database.name}>"

    @retried
    def status(self) -> dict[str, Any]:
        """As `acquire status --json`."""
        with self._database.read() as store:
            return deepcopy(reports.status(store, self._id))

    @retried
    def history(self) -> dict[str, Any]:
        """As `acquire history --json`."""
        with self._database.read() as store:
            return reports.history(store.afresh(), self._id)

    @retried
    def skip(self, ids: Iterable[object] | str) -> None:
        """Set pending ones aside. They cost no budget, and are not proposed again."""
        with self._database.write() as store:
            skipping.skip(store, self._id, id_list(ids), "tell")

    @retried
    def undo(self, ids: Iterable[object] | str) -> None:
        """Make answered or skipped ones pending again. The history keeps their answers."""
        with self._database.write() as store:
            skipping.undo(store, self._id, id_list(ids))
