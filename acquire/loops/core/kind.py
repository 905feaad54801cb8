"""Finds a kind of campaign by its stored name: labelling, tuning or bandit.

A kind is a package beside the core. It subclasses `CampaignSettings`, `Campaign`, `Rounds`, `BatchFiles` and
`AnswerSource`, and has the two modules below. They are apart because `status` must not import pandas.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord, Json
from acquire.storage.store import Store

if TYPE_CHECKING:
    from acquire.loops.core.campaign import Campaign


class StatusModule(Protocol):
    def status(self, store: Store, campaign: int) -> Json:
        """`shared_status`, with the kind's own keys."""

    def history(self, store: Store, campaign: int) -> Json:
        """The campaign's `rounds`, and the answers that were `unasked`."""


class OpenModule(Protocol):
    def resume(self, database: Database, record: CampaignRecord, changes: Mapping[str, Any]) -> "Campaign[Any]":
        """Open a stored campaign, and store the `changes` to its settings."""


def status_module(kind: str) -> StatusModule:
    return cast(StatusModule, import_module(f"acquire.loops.{kind}.status"))


def open_module(kind: str) -> OpenModule:
    return cast(OpenModule, import_module(f"acquire.loops.{kind}.open"))
