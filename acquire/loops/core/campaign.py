"""The loop as callers see it: ask, tell, skip, undo, run and export, for every kind of campaign."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

import pandas as pd

from acquire.data.files.read import PathLike
from acquire.errors import InputError
from acquire.loops.core import tell
from acquire.loops.core.batch_files import BatchFiles
from acquire.loops.core.notebook import Batch, status_html
from acquire.loops.core.options import id_list, whole_number
from acquire.loops.core.propose import Ask, Rounds
from acquire.loops.core.sources import AnswerSource
from acquire.loops.core.status import history, status
from acquire.loops.core.stored import StoredCampaign
from acquire.registry import Role
from acquire.storage.backend import retried
from acquire.storage.records import Json, ProposalRecord

Proposed = TypeVar("Proposed")
Progress = Callable[[dict[str, Any]], None]


class Campaign(ABC, Generic[Proposed]):
    """A campaign of any kind. All of its state is in the database, so it needs no closing."""

    _batch_formats: ClassVar[Sequence[str]] = ()
    """The formats that a batch can be written in, beyond those of any table."""

    def __init__(self, stored: StoredCampaign, files: BatchFiles, method_objects: Mapping[Role, object]) -> None:
        self.name, self._database, self._id = stored.record().name, stored.database, stored.id
        self._stored, self._files, self._method_objects = stored, files, method_objects
        self._cluster: str | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} in {self._database.name}>"

    def _repr_html_(self) -> str:
        return status_html(self.status())

    def ask(
        self, batch: int | None = None, *, pending: bool = False, out: PathLike | None = None, device: str | None = None
    ) -> Batch[Proposed]:
        """Propose a new batch. It is short, or empty, when the budget runs out or nothing is left to propose.

        Args:
            batch: How many to propose, this time only. Default: the campaign's batch size.
            pending: Give the outstanding proposals again, and make no new ones.
            out: A file to write them to as well.
            device: Where to fit the model, this time only.
        """
        return self._ask(Ask(size=batch, device=device), pending=pending, out=out)

    @abstractmethod
    def tell(self, answers: Any, /) -> dict[str, int]:
        """Store answers: all of them, or none. Counts those `new`, `corrected`, `unchanged` and left `empty`."""

    @retried
    def skip(self, ids: Iterable[object] | str) -> None:
        """Set pending proposals aside. They cost no budget, and are not proposed again.

        Args:
            ids: Their ids.
        """
        with self._database.write() as store:
            tell.skip(store, self._id, id_list(ids), "tell")

    @retried
    def undo(self, ids: Iterable[object] | str) -> None:
        """Make answered or skipped proposals pending again. The history keeps their answers.

        Args:
            ids: Their ids.
        """
        with self._database.write() as store:
            tell.undo(store, self._id, id_list(ids))

    def run(self, progress: Progress | None = None) -> dict[str, Any]:
        """Play rounds with the campaign's command, function or simulation until it is done. Return the last status.

        Args:
            progress: Called with the status after each step. In tuning, that has the `trial` that ended.
        """

        def report(extra: Json) -> None:
            if progress:
                progress(self.status() | extra)

        self._source().run(self._stored, self._propose, report)
        return self.status()

    @retried
    def status(self) -> dict[str, Any]:
        """Say where the campaign stands, as `acquire status --json` does."""
        with self._database.read() as store:
            return deepcopy(status(store, self._id))

    @retried
    def history(self) -> dict[str, Any]:
        """List every round and proposal, as `acquire history --json` does."""
        with self._database.read() as store:
            return history(store.afresh(), self._id)

    @abstractmethod
    def export(self, out: PathLike | None = None) -> pd.DataFrame:
        """Give the answers so far as a table. `out` also writes them to a file."""

    @property
    @abstractmethod
    def _rounds(self) -> Rounds[Any, Any]:
        """Made on first use, as only rounds need torch."""

    @abstractmethod
    def _source(self) -> AnswerSource:
        """Raises `InputError` if people give the answers."""

    @abstractmethod
    def _described(self, records: Sequence[ProposalRecord]) -> list[Proposed]:
        """Turn stored proposals into what `ask` returns."""

    def _ask(self, ask: Ask, *, pending: bool, out: PathLike | None) -> Batch[Proposed]:
        if ask.size is not None:
            if pending:
                raise InputError("--batch asks for new proposals and --pending for outstanding ones. Use one of them.")
            ask = replace(ask, size=whole_number("--batch", ask.size, least=1))
        path = None if out is None else self._files.checked_path(out, self._batch_formats)
        records = self._pending(ask) if pending else self._new(ask)
        if path is not None:
            self._files.write_batch(path, [record.key for record in records], ask.person)
        return Batch(self._described(records))

    def _pending(self, ask: Ask) -> Sequence[ProposalRecord]:
        return self._stored.pending()

    def _new(self, ask: Ask) -> Sequence[ProposalRecord]:
        return self._propose(ask)

    def _propose(self, ask: Ask) -> list[ProposalRecord]:
        outcome = self._rounds.propose(ask)
        return outcome.batch if outcome else []

    def _write_batch(self, batch: Sequence[Any], by: str | None = None) -> str:
        """Write what `ask` returned to a file that we name, for the command line."""
        round = max(proposal.round for proposal in batch)
        return str(self._files.write_unnamed(round, [proposal.id for proposal in batch], self._person(by)))

    def _person(self, name: str | None) -> str:
        """Give a person's name as this campaign spells it, if its kind keeps track of people."""
        return ""
