"""The bandit campaign, as Python callers and the command line see it."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from acquire.data.cells.locale import reading
from acquire.data.cells.text import fold
from acquire.data.files.read import PathLike
from acquire.data.files.write import to_frame
from acquire.errors import InputError, listed
from acquire.loops.bandit.answers import RewardReader, choice_columns, plan_rewards, rewards_in
from acquire.loops.bandit.batch_files import BanditFiles
from acquire.loops.bandit.contexts import context_table, feature_columns, read_contexts
from acquire.loops.bandit.settings import Action, BanditSettings
from acquire.loops.bandit.sources import Simulation
from acquire.loops.core.added import with_added
from acquire.loops.core.campaign import Campaign
from acquire.loops.core.notebook import Batch
from acquire.loops.core.propose import Ask
from acquire.loops.core.sources import AnswerSource
from acquire.loops.core.stored import StoredCampaign
from acquire.loops.core.telling import Telling
from acquire.notes import held_notes, note
from acquire.registry import Role
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord

if TYPE_CHECKING:
    from acquire.loops.bandit.propose import BanditRounds


@dataclass(frozen=True, eq=False)
class Choice:
    """An action that was chosen for one context.

    Attributes:
        id: The id by which to tell its reward.
        round: The round that chose it.
        action: What to do.
        probability: The chance that this action had of being chosen.
        context: The context's cells, by column.
        reason: Every action's `probabilities` and `expected` reward.
    """

    id: str
    round: int
    action: Action
    probability: float
    context: dict[str, Any]
    reason: dict[str, Any]


class BanditCampaign(Campaign[Choice]):
    """Chooses an action for each context. Made by `acquire.bandit` or `acquire.resume`."""

    def __init__(self, stored: StoredCampaign, method_objects: Mapping[Role, object]) -> None:
        super().__init__(stored, BanditFiles(stored), method_objects)

    def choose(self, contexts: Any = 1, *, out: PathLike | None = None, sheet: str | None = None) -> Batch[Choice]:
        """Choose an action for each context.

        Args:
            contexts: A DataFrame, an array or a file with a row for each; or how many choices to make with no context.
            out: A file to write the choices to as well.
            sheet: The sheet to read, if the file is a workbook.
        """
        settings = BanditSettings.of(self._stored.record())
        if settings.simulate:
            raise InputError(f"{self.name!r} is a simulation, which makes its own choices. Use run().")
        with held_notes(), reading(sheet=sheet):
            rows = read_contexts(context_table(contexts, settings.columns), settings.columns)
        chosen = self._ask(Ask(contexts=rows), pending=False, out=out)
        if rows and (out or settings.columns is None) and "id" in map(fold, rows[0]):
            note("Each choice has an id of its own, by which to tell its reward. The contexts' is 'id (original)'.")
        if rows and settings.columns == [] and (unused := feature_columns(list(rows[0]), settings.ignore)):
            note(
                f"{self.name!r} began with no context, so it leaves {listed(unused)} aside. Start another to use them."
            )
        return chosen

    def ask(
        self, batch: int | None = None, *, pending: bool = False, out: PathLike | None = None, device: str | None = None
    ) -> Batch[Choice]:
        """Choose actions with no context, or list the choices that await a reward.

        Args:
            batch: How many choices to make. Default: 1.
            pending: List the choices that await a reward, and make no new ones.
            out: A file to write them to as well.
            device: Has no effect: a bandit fits on its stored device.
        """
        if pending:
            return super().ask(pending=True, out=out)
        if columns := BanditSettings.of(self._stored.record()).columns:
            raise InputError(f"{self.name!r} chooses by context ({columns[0]} and so on). Run `acquire bandit FILE`.")
        return self.choose(batch or 1, out=out)

    @retried
    def tell(self, rewards: Any, *, sheet: str | None = None, overrule: bool = False) -> dict[str, int]:
        """Store rewards: all of them, or none if any is wrong.

        Args:
            rewards: `{id: reward}`; or dicts, a DataFrame or a file with `id` and `reward`.
            sheet: The sheet to read, if the file is a workbook.
            overrule: Store a file's values even where they were corrected since that file was last told.

        Returns:
            The numbers of rewards that were `new`, `corrected`, `unchanged` and left `empty`.
        """
        with held_notes(), reading(sheet=sheet):
            told = RewardReader(self._stored).read(rewards)
            values = rewards_in(told)
            with self._database.write() as store:
                telling = Telling(store, self._id, told, "tell", overrule=overrule)
                counts = plan_rewards(store.proposals(self._id), told, values, "tell", telling).save(store, self._id)
                telling.finish(told.ids, set(told.ids))
        return counts

    def export(self, out: PathLike | None = None) -> pd.DataFrame:
        """Return every choice: `id`, its context, `action`, `probability`, any `reward`, and the added columns.

        Args:
            out: A file to write them to as well.
        """
        columns = with_added(choice_columns(self._stored.proposals()), self._stored.added_cells())
        if out is not None:
            self._files.write(self._files.checked_path(out), columns)
        return to_frame(columns)

    @cached_property
    def _rounds(self) -> "BanditRounds":
        from acquire.loops.bandit.propose import BanditRounds, SimulatedRounds

        is_simulated = BanditSettings.of(self._stored.record()).simulate
        return (SimulatedRounds if is_simulated else BanditRounds)(self._stored, self._method_objects)

    def _source(self) -> AnswerSource:
        if not BanditSettings.of(self._stored.record()).simulate:
            raise InputError(f"{self.name!r} is no simulation. Use choose and tell.")
        return Simulation(self._stored)

    def _described(self, records: Sequence[ProposalRecord]) -> list[Choice]:
        return list(map(_choice, records))


def _choice(record: ProposalRecord) -> Choice:
    parameters, reason = deepcopy((record.parameters or {}, record.reason))
    chance = reason["probabilities"][reason["arm"]]
    return Choice(record.key, record.round or 0, parameters["action"], chance, parameters["context"], reason)
