"""Holds what the server keeps between requests. All of it can be rebuilt from the database."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request

import acquire
from acquire.errors import InputError
from acquire.loops.core.lookup import all_campaigns
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord
from acquire.web.fit_worker import FitWorker
from acquire.web.uploads import Uploads


class ServerState:
    """The campaigns that are served (only `name`, if given), and the processes that work on them.

    Reports have their own process, so as not to hold up a batch.
    """

    def __init__(self, db: str | None, name: str | None) -> None:
        self.database, self.asking, self.reporting = Database(db), FitWorker(db), FitWorker(db)
        self.db, self.uploads, self.serves_all = db, Uploads(), name is None
        self._lock = threading.Lock()
        self._only: str | int | None = name
        self._campaigns: dict[tuple[int, str], Any] = {}
        self._jobs: dict[Hashable, tuple[object, Future[Any]]] = {}

    def served(self) -> list[CampaignRecord]:
        """List the campaigns to serve. Once the only one has been found by its name, it is followed by its id."""
        records = [record for record in all_campaigns(self.database) if self._only in (None, record.name, record.id)]
        if self._only is not None and records:
            self._only = records[0].id
        return records

    def campaigns(self) -> dict[int, Any]:
        """Return every campaign that is served, by its id."""
        return {record.id: self._opened(record) for record in self.served()}

    def campaign(self, key: int | str, *kinds: str) -> Any:
        """Return a campaign by its id or its name. Each call looks it up, as it may have been renamed or deleted."""
        if (record := next((r for r in self.served() if key in (r.id, r.name)), None)) is None:
            raise HTTPException(404, "There is no such campaign.")
        if kinds and record.kind not in kinds:
            raise HTTPException(404, f"That is for {' or '.join(kinds)}, and this campaign is for {record.kind}.")
        return self._opened(record)

    def job(
        self, key: Hashable, version: object, start: Callable[[], Future[Any]], *, is_awaited: bool = False
    ) -> tuple[Future[Any], bool]:
        """Return the running job, the last for this `version`, or a new one; and whether it is for this version.

        A job that `is_awaited` is returned even if it has finished for an older version.
        """
        with self._lock:
            if key not in self._jobs or (
                self._jobs[key][0] != version and self._jobs[key][1].done() and not is_awaited
            ):
                self._jobs[key] = version, start()
            return self._jobs[key][1], self._jobs[key][0] == version

    def forget(self, key: Hashable) -> None:
        self._jobs.pop(key, None)

    def close(self) -> None:
        self.asking.close()
        self.reporting.close()
        self.uploads.close()

    def _opened(self, record: CampaignRecord) -> Any:
        if (record.id, record.name) not in self._campaigns:
            self._campaigns[record.id, record.name] = acquire.resume(record.name, db=self.db)
        return self._campaigns[record.id, record.name]


def refuse_simulation(campaign: Any) -> None:
    """Keep people's answers and requests out of a campaign that answers itself."""
    if campaign._stored.record().settings.get("simulate"):
        raise InputError("This campaign is a simulation, which takes its answers from its own table.")


def _server_of(request: Request) -> ServerState:
    server: ServerState = request.app.state.server
    return server


Server = Annotated[ServerState, Depends(_server_of)]
