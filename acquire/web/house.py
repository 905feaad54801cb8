"""What the server keeps between requests. All of it can be rebuilt from the database."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request

import acquire
from acquire.loops.lookup import all_campaigns
from acquire.storage.database import Database
from acquire.web.backstage import Backstage


class House:
    """With a `name`, only that campaign is served. Reports have their own process, so as not to hold up a batch."""

    def __init__(self, db: str | None, name: str | None) -> None:
        self.database, self.asking, self.reporting = Database(db), Backstage(db), Backstage(db)
        self._db, self._only, self._lock = db, name, threading.Lock()
        self._campaigns: dict[int | str, Any] = {}
        self._jobs: dict[Hashable, tuple[object, Future[Any]]] = {}

    def ids(self) -> list[int]:
        return [record.id for record in all_campaigns(self.database) if self._only in (None, record.name)]

    def campaign(self, key: int | str, *kinds: str) -> Any:
        """By its id or its name."""
        if key not in self._campaigns:
            records = (
                r for r in all_campaigns(self.database) if self._only in (None, r.name) and key in (r.id, r.name)
            )
            if (record := next(records, None)) is None:
                raise HTTPException(404, "There is no such campaign.")
            self._campaigns[key] = record.kind, acquire.resume(record.name, db=self._db)
        kind, campaign = self._campaigns[key]
        if kinds and kind not in kinds:
            raise HTTPException(404, f"That is for {' or '.join(kinds)}, and this campaign is for {kind}.")
        return campaign

    def job(self, key: Hashable, version: object, start: Callable[[], Future[Any]]) -> tuple[Future[Any], bool]:
        """The one under way, or the last for this `version`, or else a new one; and whether it is for this version."""
        with self._lock:
            if key not in self._jobs or (self._jobs[key][0] != version and self._jobs[key][1].done()):
                self._jobs[key] = version, start()
            return self._jobs[key][1], self._jobs[key][0] == version

    def forget(self, key: Hashable) -> None:
        self._jobs.pop(key, None)

    def close(self) -> None:
        self.asking.close()
        self.reporting.close()


def _house(request: Request) -> House:
    house: House = request.app.state.house
    return house


AtHouse = Annotated[House, Depends(_house)]
