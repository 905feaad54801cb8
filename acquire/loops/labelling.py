"""The labelling campaign, as Python callers and the command line see it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from acquire.data import label_studio
from acquire.data.intake import Rows
from acquire.data.reading import PathLike
from acquire.data.writing import has_number_cells, to_frame, to_rows
from acquire.errors import InputError, listed
from acquire.loops import answers as answering
from acquire.loops import people, queues
from acquire.loops.adding import add_rows
from acquire.loops.campaign import Campaign
from acquire.loops.changes import id_list, seconds_in, whole_number
from acquire.loops.cluster import scoring_on
from acquire.loops.files import output_path, row_columns, write_batch, write_batch_unnamed, write_keeping_work
from acquire.loops.methods import Role
from acquire.loops.stored import StoredCampaign, rows_of
from acquire.notes import held_notes
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord

if TYPE_CHECKING:
    from acquire.loops.proposing import Proposer
    from acquire.models.predictor import Predictor


@dataclass(frozen=True)
class Proposal:
    """A row to label. `reason` has its `score`, its `prediction`, and a `confidence` or an `interval`, if known."""

    id: str
    round: int
    row: dict[str, Any]
    reason: dict[str, Any]


class LabellingCampaign(Campaign):
    """Made by `acquire.label` or `acquire.resume`."""

    def __init__(self, stored: StoredCampaign, name: str, supplied: Mapping[Role, object]) -> None:
        super().__init__(stored.database, stored.id, name)
        self._stored, self._supplied = stored, supplied

    def ask(
        self,
        batch: int | None = None,
        *,
        pending: bool = False,
        out: PathLike | None = None,
        device: str | None = None,
        by: str | None = None,
        hold: float | str | None = None,
    ) -> list[Proposal]:
        """New rows to label, or with `pending` the outstanding ones again. `out` also writes them to a file.

        The list is shorter than the batch, or empty, when the budget or the pool runs out. `batch` and `device` hold
        for this call only. The rows are reserved for the person `by`, for the time `hold` or else for good.
        """
        if batch is not None and pending:
            raise InputError("--batch asks for new rows and --pending for outstanding ones. Use one of them.")
        size = None if batch is None else whole_number("--batch", batch, least=1)
        path = None if out is None else output_path(self._stored, out, [label_studio.FORMAT])
        asker = people.Asker(self._person(by), None if hold is None else seconds_in("--hold", hold))
        records = self._pending(asker) if pending else self._new_rows(asker, size, device)
        if path is not None:
            write_batch(self._stored, path, [record.key for record in records], asker.person)
        return self._proposals(records)

    @retried
    def tell(self, answers: answering.Answers, *, by: str | None = None) -> dict[str, int]:
        """Store `{id: answer}`, or a DataFrame or file with `id` and the target: all of it, or none.

        Counts the answers that were `new`, `corrected` or `unchanged`, and those left `empty`.
        """
        with held_notes():
            with self._database.read() as store:
                pool, asked = self._stored.pool(store), {proposal.key for proposal in store.proposals(self._id)}
            told = answering.read_told(answers, pool, asked)
            with self._database.write() as store:
                return answering.record_told(store, self._stored, told, "tell", by)

    @retried
    def skip(self, ids: Iterable[object] | str, *, by: str | None = None) -> None:
        """Set pending rows aside. They cost no budget, and are not asked for again."""
        person = self._person(by)
        with self._database.write() as store:
            people.skip(store, self._stored.id, id_list(ids), person)

    @retried
    def undo(self, ids: Iterable[object] | str, *, by: str | None = None) -> None:
        """Make answered or skipped rows pending again. The history keeps their answers."""
        person = self._person(by)
        with self._database.write() as store:
            people.undo(store, self._stored.id, id_list(ids), person)

    @retried
    def release(self, ids: Iterable[object] | str = (), *, by: str | None = None) -> int:
        """Give up these pending rows, or all that `by` holds, to whoever asks next. Returns their number."""
        if not (keys := id_list(ids)) and by is None:
            raise InputError("release needs the ids of pending rows, or --by NAME for all of a person's.")
        person = None if by is None else self._person(by)
        with self._database.write() as store:
            return people.release(store, self._stored.id, keys, person)

    def review(self, top: int = 20, *, out: PathLike | None = None, device: str | None = None) -> dict[str, Any]:
        """As `acquire review --json`: people's `conflicts`, and the `top` `suspects`. `out` writes them for `tell`."""
        from acquire.loops.reviewing import review

        path = None if out is None else output_path(self._stored, out)
        found = review(self._stored, self._proposer.fitter, whole_number("--top", top, least=0), device)
        if path is not None:
            cases = {case["id"]: case for case in [*found["suspects"], *found["conflicts"]]}.values()
            others = [listed(case["others"].values()) if "others" in case else case["prediction"] for case in cases]
            extra = {"answered": [case["answer"] for case in cases], "suggested": others}
            write_batch(self._stored, path, [case["id"] for case in cases], people.NOBODY, extra)
        return {"name": self.name, **found}

    def add(self, rows: Rows) -> dict[str, int]:
        """Add rows to the pool. Counts those `added` and `already_there`, and new `answers` for the latter."""
        with held_notes():
            return add_rows(self._stored, rows)

    @retried
    def run(self, progress: Callable[[dict[str, Any]], None] | None = None) -> dict[str, Any]:
        """Ask and answer, by simulation or the labeller, until the budget or the pool runs out.

        `progress` gets the status after each step. Returns the last status.
        """
        from acquire.loops import unattended

        with self._database.read() as store:
            settings = self._stored.settings(store)

        def report() -> None:
            if progress:
                progress(self.status())

        if settings.answers_from == "people":
            raise InputError("This campaign has no labeller and is no simulation. Use ask and tell, or give one.")
        with scoring_on(self._cluster):
            if settings.simulate:
                unattended.simulate(self._stored, self._proposer, report)
            else:
                unattended.consult_labeller(self._stored, settings, self._proposer, report)
        report()
        return self.status()

    @retried
    def export(self, out: PathLike | None = None) -> pd.DataFrame:
        """Each answered row: `id`, its own columns and the target. `out` also writes them to a file."""
        path = None if out is None else output_path(self._stored, out)
        with self._database.read() as store:
            settings, pool = self._stored.settings(store), self._stored.pool(store)
            by_row = answering.answers_by_row(settings, pool, store.proposals(self._stored.id))
        rows, target = list(by_row), {settings.target: list(by_row.values())}
        columns = row_columns(pool, rows, typed=True) | target
        if path is not None:
            as_typed = columns if has_number_cells(path) else row_columns(pool, rows, typed=False) | target
            write_keeping_work(self._stored, path, as_typed)
        return to_frame(columns)

    def model(self, *, train_on_all: bool = False, device: str | None = None) -> "Predictor":
        """Fitted on the answers so far. With `train_on_all`, on the audit's too, which gives up its guarantees."""
        from acquire.loops.exporting import labelling_model
        from acquire.loops.snapshot import Snapshot

        return labelling_model(Snapshot.of(self._stored), self._proposer.fitter, device, train_on_all=train_on_all)

    @cached_property
    def _proposer(self) -> "Proposer":
        # Only now is torch needed.
        from acquire.loops.fitting import Fitter
        from acquire.loops.proposing import Proposer
        from acquire.models.embedding.cache import Cache

        cache = Cache.of_user(only_if_named=not self._database.lasts)
        return Proposer(self._stored, Fitter(self._supplied, cache))

    @retried
    def _proposals(self, records: Sequence[ProposalRecord]) -> list[Proposal]:
        with self._database.read() as store:
            pool = self._stored.pool(store)
        rows = to_rows(row_columns(pool, rows_of(records), typed=True))
        return [
            Proposal(
                record.key,
                record.round or 0,
                {k: cell for k, cell in row.items() if k != "id"},
                deepcopy(record.reason),
            )
            for record, row in zip(records, rows, strict=True)
        ]

    @retried
    def _person(self, name: str | None) -> str:
        with self._database.read() as store:
            return people.person_named(store, self._stored.id, name)

    @retried
    def _pending(self, asker: people.Asker) -> list[ProposalRecord]:
        """A `hold` starts afresh."""
        if not asker.person:
            return self._stored.pending()
        with self._database.write() as store:
            held = people.held_by(store, self._stored.id, asker.person)
            if asker.hold:
                asker.take(store, self._stored.id, [proposal.key for proposal in held])
        return held

    @retried
    def _new_rows(self, asker: people.Asker, size: int | None, device: str | None) -> list[ProposalRecord]:
        if device is not None:
            from acquire.loops.devices import find_device

            find_device(device)
        with self._database.write() as store:
            settings = self._stored.settings(store)
            size = size or settings.batch
            handed = people.hand_over(store, self._stored.id, asker, size, settings.overlap)
        if len(handed) == size:
            return handed
        named = None if asker == people.Asker() else asker
        with scoring_on(self._cluster):
            return [*handed, *self._proposer.propose(size=size - len(handed), device=device, asker=named)]

    def _top_up(self, by: str) -> int:
        """For the labelling page: give a person more rows, if they are short of them. Returns how many."""
        adopted = queues.adopt(self._stored, by)
        return 0 if adopted is None else adopted or len(self.ask(by=by, hold=queues.HOLD))

    @retried
    def _identity(self) -> str:
        """For a browser's storage: differs for a campaign of this name in any other database."""
        with self._database.read() as store:
            return f"{derive_seed(self._id, self.name, str(store.created(self._id))):x}"

    def _findings(self, device: str | None) -> dict[str, Any]:
        from acquire.loops.findings.labelling import findings
        from acquire.loops.snapshot import Snapshot

        return findings(Snapshot.of(self._stored), self._proposer.fitter, device)

    def _hand_out(self, batch: Sequence[Proposal], by: str | None = None) -> str:
        """For the command line: write the batch to a file that we name."""
        round, ids = max(proposal.round for proposal in batch), [proposal.id for proposal in batch]
        return str(write_batch_unnamed(self._stored, round, ids, self._person(by)))
