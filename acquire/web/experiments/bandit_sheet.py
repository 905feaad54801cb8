"""Shows a bandit's choices as rows, and reads edits of their rewards."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from acquire.data.cells.text import cell_text
from acquire.errors import InputError
from acquire.loops.bandit.answers import choice_columns, plan_rewards, rewards_in
from acquire.loops.bandit.settings import REWARD
from acquire.loops.core.reader import Told
from acquire.loops.core.stored import StoredCampaign
from acquire.loops.core.tell import Plan
from acquire.storage.records import AnswerRecord, Json, ProposalRecord
from acquire.storage.store import Store
from acquire.web.experiments.sheet import Cells, Column, Sheet, earlier_values

_REWARD = Column("result", REWARD)


class BanditSheet(Sheet[ProposalRecord]):
    noun = "Choice"

    def __init__(self, stored: StoredCampaign, store: Store) -> None:
        super().__init__(stored, store)
        self.records = {choice.key: choice for choice in store.proposals(stored.id)}
        self._store, self._id = store, stored.id

    def own_columns(self) -> list[Column]:
        names = choice_columns(list(self.records.values()))
        return [*(Column("fixed", name) for name in names if name not in ("id", "probability", REWARD)), _REWARD]

    def own_cells(self, choice: ProposalRecord) -> Cells:
        cells = {name: cell_text(column[0]) for name, column in choice_columns([choice]).items()}
        return {_REWARD.key: cells.pop(REWARD), **{Column("fixed", name).key: cell for name, cell in cells.items()}}

    def captions(self, choice: ProposalRecord, log: Sequence[Json]) -> Cells:
        told = [cell_text(answer[REWARD]) for answer in log]
        return {_REWARD.key: earlier_values(told, self.own_cells(choice)[_REWARD.key])}

    def edited(self, choice: ProposalRecord, typed: Mapping[Column, str]) -> tuple[ProposalRecord, Plan]:
        if not (text := typed[_REWARD]):
            undone = [AnswerRecord(choice.key, "pending", None, "undo")] if choice.answer else []
            return replace(choice, state="pending", answer=None) if undone else choice, Plan(answers=undone)
        told = Told([choice.key], {REWARD: [text]}, lambda _: f"{self.noun} {choice.key}")
        if (reward := rewards_in(told)[0]) is None:
            raise InputError(f"{text!r} is no reward. Type a number, or leave it empty.")
        # Read anew, as a reward's place in the order of arrival follows those of this same transaction.
        plan = plan_rewards(self._store.proposals(self._id), told, [reward], "tell")
        return replace(choice, state="done", answer={REWARD: reward}), plan
