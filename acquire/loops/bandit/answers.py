"""Takes rewards in: whole or not at all, in any order, and at any time."""

from collections.abc import Sequence

from acquire.data.cells.marks import without_marks
from acquire.data.cells.spreadsheet_repair import restored_ids
from acquire.data.cells.text import cell_text, fold
from acquire.data.files.write import Cell, Columns
from acquire.data.pools.labels import Place, gist, read_numbers
from acquire.errors import InputError
from acquire.loops.bandit.settings import REWARD
from acquire.loops.core.reader import Reader, Told
from acquire.loops.core.stored import StoredCampaign
from acquire.loops.core.tell import Plan
from acquire.loops.core.telling import Telling
from acquire.storage.records import AnswerRecord, ProposalRecord


class RewardReader(Reader):
    noun, answer_names, read_names = "reward", [REWARD], ["action"]

    def __init__(self, stored: StoredCampaign) -> None:
        super().__init__(stored)
        self._choices = {choice.key: choice for choice in stored.proposals()}
        names = {name: None for choice in self._choices.values() for name in (choice.parameters or {})["context"]}
        self.shown_names = [*map(_context_name, names), "probability"]

    def restored_ids(self, cells: Sequence[str], place: Place) -> Sequence[str]:
        return restored_ids(cells, place, self._choices.__contains__, self._choices.keys, self._choices)

    def written(self, ids: Sequence[str]) -> Columns:
        if not all(id in self._choices for id in ids):
            return {}  # The unknown id will be refused.
        columns = choice_columns([self._choices[id] for id in ids])
        return {name: columns.get(name, [None] * len(ids)) for name in (*self.shown_names, "action")}


def choice_columns(records: Sequence[ProposalRecord]) -> dict[str, Sequence[Cell]]:
    """`id`, the context, `action`, `probability` and any `reward`."""
    contexts = [(record.parameters or {})["context"] for record in records]
    actions = [(record.parameters or {})["action"] for record in records]
    names = dict.fromkeys(name for context in contexts for name in context)
    return {
        "id": [record.key for record in records],
        **{_context_name(name): [context.get(name) for context in contexts] for name in names},
        "action": [cell_text(action) if isinstance(action, bool) else action for action in actions],
        "probability": [record.reason["probabilities"][record.reason["arm"]] for record in records],
        REWARD: [(record.answer or {}).get(REWARD) for record in records],
    }


def rewards_in(told: Told) -> Sequence[float | None]:
    cells = [{"true": "1", "false": "0"}.get(fold(cell), cell) for cell in without_marks(told.cells(REWARD), [])]
    return read_numbers(cells, told.place, ". Give a number.", told.decimal, are_answers=True)


def plan_rewards(
    proposals: Sequence[ProposalRecord],
    told: Told,
    rewards: Sequence[float | None],
    source: str,
    telling: Telling | None = None,
) -> Plan:
    """Work out what to store. A reward keeps its place in the order of arrival, which decides when a model sees it."""
    place, choices = told.place, {choice.key: choice for choice in proposals}
    plan, seen = Plan(), dict[str, float]()
    arrived = sum("arrival" in choice.reason for choice in proposals)
    for row, (id, reward, action) in enumerate(zip(told.ids, rewards, told.cells("action"), strict=True)):
        if (choice := choices.get(id)) is None:
            raise InputError(f"{place(row)}: unknown id {id!r}. Use the ids of the choices, and check --name.")
        if action and gist(action) != gist(chosen := cell_text((choice.parameters or {})["action"])):
            raise InputError(
                f"{place(row)}: id {id!r} had the action {chosen!r}, not {action!r}. Is it another bandit's?"
            )
        if reward is not None and seen.get(id, reward) != reward:
            raise InputError(f"{place(row)}: id {id!r} has two rewards, {seen[id]:g} and {reward:g}. Keep one.")
        if reward is None or id in seen or choice.answer == {REWARD: reward}:
            plan.counts["empty" if reward is None else "unchanged"] += 1
        elif choice.state != "pending" and telling and telling.is_outdated(row, REWARD):
            plan.counts["unchanged"] += 1
        else:
            plan.counts["corrected" if choice.answer else "new"] += 1
            plan.answers.append(AnswerRecord(id, "done", {REWARD: reward}, source))
            if "arrival" not in choice.reason:
                plan.reasons[id] = choice.reason | {"arrival": arrived + len(plan.reasons)}
        if reward is not None:
            seen[id] = reward
    return plan


def _context_name(name: str) -> str:
    return f"{name} (original)" if fold(name) in ("id", "action", "probability", REWARD) else name
