"""The labelling campaign, as Python callers and the command line see it."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from acquire.data.cells.locale import reading
from acquire.data.cells.wild_values import noting_new
from acquire.data.files import label_studio
from acquire.data.files.read import PathLike
from acquire.data.files.write import Cell, has_number_cells, to_frame, to_rows
from acquire.data.pools.build import Rows
from acquire.errors import InputError, listed
from acquire.loops.core.added import with_added
from acquire.loops.core.campaign import Campaign, Progress
from acquire.loops.core.cluster import scoring_on
from acquire.loops.core.notebook import Batch
from acquire.loops.core.options import Names, id_list, seconds_in, whole_number
from acquire.loops.core.propose import Ask
from acquire.loops.core.reader import Answers
from acquire.loops.core.sources import AnswerSource
from acquire.loops.labelling.add_rows import add_rows
from acquire.loops.labelling.answering import answers as answering
from acquire.loops.labelling.answering.read_labels import LabelReader, row_columns, shown_as
from acquire.loops.labelling.answering.wild_answers import wild_answer_notes
from acquire.loops.labelling.batch_files import LabellingFiles
from acquire.loops.labelling.open_task import settle_task
from acquire.loops.labelling.relabel.asked_again import kept_by_row
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.sources import Labeller, Simulation
from acquire.loops.labelling.stored import StoredLabelling, rows_of
from acquire.loops.labelling.team import assignments
from acquire.notes import held_notes, note
from acquire.registry import Role
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord

if TYPE_CHECKING:
    from acquire.encoders.embedding_cache import Cache
    from acquire.loops.labelling.propose import LabellingRounds
    from acquire.models.predictor import Predictor


@dataclass(frozen=True)
class Proposal:
    """A row to label.

    Attributes:
        id: The row's id, by which to tell its answer.
        round: The round that chose it.
        row: Its cells, by column.
        reason: What was known then: its `score`, the `prediction` with a `confidence` or an `interval`, and either
            `audit` or any `suggestion`.
    """

    id: str
    round: int
    row: dict[str, Any]
    reason: dict[str, Any]


class LabellingCampaign(Campaign[Proposal]):
    """Chooses the rows of a pool to label. Made by `acquire.label` or `acquire.resume`."""

    _batch_formats = (label_studio.FORMAT,)
    _stored: StoredLabelling
    _files: LabellingFiles

    def __init__(
        self, stored: StoredLabelling, method_objects: Mapping[Role, object], cache: "Cache | None" = None
    ) -> None:
        super().__init__(stored, LabellingFiles(stored), method_objects)
        self._cache = cache

    def ask(
        self,
        batch: int | None = None,
        *,
        pending: bool = False,
        out: PathLike | None = None,
        device: str | None = None,
        by: str | None = None,
        hold: float | str | None = None,
    ) -> Batch[Proposal]:
        """Choose new rows to label. The list is short, or empty, when the budget or the pool runs out.

        Args:
            batch: How many to propose, this time only. Default: the campaign's batch size.
            pending: Give the outstanding proposals again, and make no new ones.
            out: A file to write them to as well.
            device: Where to fit the model, this time only.
            by: The person to reserve the rows for.
            hold: How long they stay reserved, in seconds or as in `2h`. Default: until they are released.
        """
        seconds = None if hold is None else seconds_in("--hold", hold)
        ask = Ask(size=batch, device=device, person=self._person(by), hold=seconds)
        proposals = self._ask(ask, pending=pending, out=out)
        if out is not None:
            self._hand_out(proposals)
        return proposals

    @retried
    def tell(
        self, answers: Answers, *, by: str | None = None, sheet: str | None = None, overrule: bool = False
    ) -> dict[str, int]:
        """Store answers: all of them, or none if any is wrong.

        Args:
            answers: `{id: answer}`; or dicts, a DataFrame or a file with `id` and the target, whose other columns are
                kept too. Tags are a list, `a|b` or `none`. For several targets, an answer is `{target: value}`.
            by: The person who gave them.
            sheet: The sheet to read, if the file is a workbook.
            overrule: Store a file's values even where they were corrected since that file was last told.

        Returns:
            The numbers of answers that were `new`, `corrected`, `unchanged` and left `empty`.
        """
        with held_notes(), reading(sheet=sheet), noting_new(lambda: wild_answer_notes(self._stored)):
            told = LabelReader(self._stored).checked(answers)
            with self._database.write() as store:
                settle_task(store, self._stored, told)
                return answering.record_told(store, self._stored, told, "tell", by, overrule=overrule)

    @retried
    def skip(self, ids: Iterable[object] | str, *, by: str | None = None) -> None:
        """Set pending rows aside. They cost no budget, and are not asked for again.

        Args:
            ids: Their ids.
            by: The person who does this, for the history.
        """
        person = self._person(by)
        with self._database.write() as store:
            assignments.skip(store, self._stored.id, id_list(ids), person)

    @retried
    def undo(self, ids: Iterable[object] | str, *, by: str | None = None) -> None:
        """Make answered or skipped rows pending again. The history keeps their answers.

        Args:
            ids: Their ids.
            by: The person who does this, for the history.
        """
        person = self._person(by)
        with self._database.write() as store:
            assignments.undo(store, self._stored.id, id_list(ids), person)

    @retried
    def release(self, ids: Iterable[object] | str = (), *, by: str | None = None) -> int:
        """Free reserved rows for whoever asks next, and return their number.

        Args:
            ids: Their ids. Default: all the rows that `by` holds.
            by: The person who holds them.
        """
        if not (keys := id_list(ids)) and by is None:
            raise InputError("release needs the ids of pending rows, or --by NAME for all of a person's.")
        person = None if by is None else self._person(by)
        with self._database.write() as store:
            return assignments.release(store, self._stored.id, keys, person)

    def review(self, top: int = 20, *, out: PathLike | None = None, device: str | None = None) -> dict[str, Any]:
        """List the `conflicts` between people, and the `suspects`: labels that a model contradicts.

        Args:
            top: How many suspects to list.
            out: A file to write the rows to, for correcting and telling.
            device: Where to fit the model, this time only.
        """
        from acquire.loops.labelling.quality.suspect_labels import review, review_columns

        path = None if out is None else self._files.checked_path(out)
        found = review(self._stored, self._rounds.fitter, whole_number("--top", top, least=0), device)
        if path is not None:
            cases = {case["id"]: case for case in [*found["suspects"], *found["conflicts"]]}.values()
            extra = review_columns(list(cases))
            self._files.write(
                path, self._files.columns([case["id"] for case in cases], path, assignments.NOBODY, extra)
            )
        return {"name": self.name, **found}

    def relabel(self, *classes: object, into: Names | None = None, target: str | None = None) -> dict[str, Any]:
        """Rename, merge or split classes, and return the change as the history keeps it.

        Args:
            classes: The old classes and then the new one, as in `relabel("kitten", "cat")`; or the one class to split.
            into: The classes to split it into. Its rows become pending, and `ask` hands them out first.
            target: Whose classes they are. Needed only if several targets have them.
        """
        from acquire.loops.labelling.relabel import apply

        with held_notes():
            return apply.relabel(self._stored, classes, into, target, lambda: self._rounds.fitter)

    def add(self, rows: Rows, *, sheet: str | None = None) -> dict[str, int]:
        """Add rows to the pool. Count those `added`, those `already_there`, and new `answers` for the latter.

        Args:
            rows: In any form that a pool can have.
            sheet: The sheet to read, if the file is a workbook.
        """
        with held_notes(), reading(sheet=sheet), noting_new(lambda: wild_answer_notes(self._stored)):
            return add_rows(self._stored, rows)

    def run(self, progress: Progress | None = None) -> dict[str, Any]:
        """Play rounds with the labeller or the simulation until the campaign is done. Return the last status.

        Args:
            progress: Called with the status after each step.
        """
        with scoring_on(self._cluster), noting_new(lambda: wild_answer_notes(self._stored)):
            status = super().run(progress)
        if progress:  # The last answers were graded after the last step.
            progress(deepcopy(status))
        return status

    @retried
    def export(self, out: PathLike | None = None, *, all: bool = False, device: str | None = None) -> pd.DataFrame:
        """Return the answered rows: `id`, their own columns, the target and any added columns.

        Args:
            out: A file to write them to as well.
            all: Include the other rows, labelled by the model, and give each its `source`, `confidence` and `audit`.
            device: Where to fit the model, this time only.
        """
        from acquire.loops.labelling.exports.export_all import AllLabels

        path = None if out is None else self._files.checked_path(out)
        every = AllLabels.of(self._rounds, device) if all else None
        with self._database.read() as store:
            settings, pool = self._stored.settings(store), self._stored.pool(store)
            proposals = store.proposals(self._stored.id)
        by_row, kept = answering.answers_by_row(settings, pool, proposals), kept_by_row(proposals)
        if kept and not every:
            note(f"Id {listed(pool.ids(list(kept)), 5)} has only its other tags so far, as one was split.")
            by_row = dict(sorted({**by_row, **kept}.items()))
        names, values = settings.target_names, list(map(settings.by_target, by_row.values()))
        added, free = self._stored.added_cells(), shown_as(pool, "unused")

        def table(*, typed: bool) -> dict[str, Sequence[Cell]]:
            own = row_columns(pool, range(len(every.labels[names[0]])) if every else list(by_row), typed=typed)
            labelled = every.beside(own) if every else own | {name: [a.get(name) for a in values] for name in names}
            return with_added(labelled, added, free, typed=typed)

        columns = table(typed=True)
        if path is not None:
            self._files.write(path, columns if has_number_cells(path) else table(typed=False))
        return to_frame(columns)

    def model(self, *, train_on_all: bool = False, device: str | None = None) -> "Predictor":
        """Fit a model on the answers so far.

        Args:
            train_on_all: Train on the audit rows too. The model can then promise no error rate or coverage.
            device: Where to fit the model, this time only.
        """
        from acquire.loops.labelling.exports.export_model import labelling_model

        return labelling_model(self._rounds, device, train_on_all=train_on_all)

    @cached_property
    def _rounds(self) -> "LabellingRounds":
        from acquire.encoders.embedding_cache import Cache
        from acquire.loops.labelling.choosing.fit import Fitter
        from acquire.loops.labelling.propose import LabellingRounds

        cache = self._cache or Cache.of_user(only_if_named=not self._database.lasts)
        return LabellingRounds(self._stored, Fitter(self._method_objects, cache))

    @retried
    def _described(self, records: Sequence[ProposalRecord]) -> list[Proposal]:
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
            return assignments.person_named(store, self._stored.id, name)

    def _source(self) -> AnswerSource:
        settings = LabellingSettings.of(self._stored.record())
        if settings.answers_from == "people":
            raise InputError("This campaign has no labeller and is no simulation. Use ask and tell, or give one.")
        return Simulation(self._stored) if settings.simulate else Labeller(self._stored)

    @retried
    def _pending(self, ask: Ask) -> Sequence[ProposalRecord]:
        """Give the rows that a named person holds, or else all. A `hold` starts afresh."""
        if not ask.person:
            return assignments.in_asking_order(super()._pending(ask))
        with self._database.write() as store:
            held = assignments.held_by(store, self._id, ask.person)
            if ask.hold:
                assignments.Asker(ask.person, ask.hold).take(store, self._id, [proposal.key for proposal in held])
        return held

    @retried
    def _new(self, ask: Ask) -> Sequence[ProposalRecord]:
        """Hand over rows that were given up or need a second opinion, and fill the batch with new ones."""
        if ask.device is not None:
            from acquire.devices import check_device

            check_device(ask.device)
        with self._database.write() as store:
            settings = self._stored.settings(store)
            size, asker = ask.size or settings.batch, assignments.Asker(ask.person, ask.hold)
            handed = assignments.hand_over(store, self._id, asker, size, settings.overlap)
        if len(handed) == size:
            return handed
        with scoring_on(self._cluster):
            return [*handed, *self._propose(replace(ask, size=size - len(handed)))]

    def _propose(self, ask: Ask) -> list[ProposalRecord]:
        if LabellingSettings.of(self._stored.record()).suggester:
            from acquire.loops.labelling.suggestions.collect import collect_suggestions

            collect_suggestions(self._stored)
        return super()._propose(ask)

    def _write_batch(self, batch: Sequence[Any], by: str | None = None) -> str:
        path = super()._write_batch(batch, by)
        self._hand_out(batch)
        return path

    @retried
    def _hand_out(self, batch: Sequence[Proposal]) -> None:
        with self._database.write() as store:
            assignments.hand_out_by_file(store, self._id, [proposal.id for proposal in batch])

    @retried
    def _identity(self) -> str:
        """For a browser's storage: differs for a campaign of this name in any other database."""
        with self._database.read() as store:
            return f"{derive_seed(self._id, self.name, str(store.created(self._id))):x}"

    def _findings(self, device: str | None) -> dict[str, Any]:
        from acquire.loops.labelling.exports.report_data import findings

        return findings(self._rounds, device)
