"""Takes rewards in: whole or not at all, in any order, and at any time."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from acquire.data.cells import cell_text, fold
from acquire.data.excel import restored_ids
from acquire.data.labels import Place, gist, read_numbers
from acquire.data.reading import read_table
from acquire.data.results import comma_of
from acquire.errors import InputError
from acquire.loops.bandit.settings import REWARD
from acquire.storage.records import AnswerRecord
from acquire.storage.store import Store

Told = tuple[list[str], Sequence[float | None], list[str], Place]
"""Ids, rewards, any actions that the file names, and where each stands."""


def read_rewards(given: Any) -> Told:
    if isinstance(given, Mapping | pd.Series):
        ids = [cell_text(getattr(id, "id", id)) for id, _ in given.items()]
        cells = [_cell(value) for _, value in given.items()]

        def place(row: int) -> str:
            return f"The reward for id {ids[row]!r}"

        return ids, read_numbers(cells, place, ". Give a number."), [""] * len(ids), place
    if not isinstance(given, str | os.PathLike | pd.DataFrame):
        raise InputError(f"tell takes {{id: reward}}, a DataFrame or a file, not a {type(given).__name__}.")
    table = read_table(given, ["id", REWARD])
    ids, cells = (table.text(table.require(name, "as in the file of choices")) for name in ("id", REWARD))
    actions = table.text(column) if (column := table.find("action")) else [""] * len(ids)
    cells = [{"true": "1", "false": "0"}.get(fold(cell), cell) for cell in cells]
    return ids, read_numbers(cells, table.place, ". Give a number.", comma_of(table)), actions, table.place


def record_rewards(store: Store, campaign: int, told: Told, source: str) -> dict[str, int]:
    """Each reward keeps its place in the order of arrival, which decides when a model first sees it."""
    (ids, rewards, actions, place), choices = told, {choice.key: choice for choice in store.proposals(campaign)}
    ids = restored_ids(ids, place, choices.__contains__, choices.keys, choices)
    counts, seen, entries = dict.fromkeys(("new", "corrected", "unchanged", "empty"), 0), dict[str, float](), []
    arrived, reasons = sum("arrival" in choice.reason for choice in choices.values()), dict[str, Any]()
    for row, (id, reward, action) in enumerate(zip(ids, rewards, actions, strict=True)):
        if (choice := choices.get(id)) is None:
            raise InputError(f"{place(row)}: unknown id {id!r}. Use the ids of the choices, and check --name.")
        if action and gist(action) != gist(chosen := cell_text((choice.parameters or {})["action"])):
            raise InputError(
                f"{place(row)}: id {id!r} had the action {chosen!r}, not {action!r}. Is it another bandit's?"
            )
        if reward is not None and seen.get(id, reward) != reward:
            raise InputError(f"{place(row)}: id {id!r} has two rewards, {seen[id]:g} and {reward:g}. Keep one.")
        if reward is None or id in seen or choice.answer == {REWARD: reward}:
            counts["empty" if reward is None else "unchanged"] += 1
        else:
            counts["corrected" if choice.answer else "new"] += 1
            entries.append(AnswerRecord(id, "done", {REWARD: reward}, source))
            if "arrival" not in choice.reason:
                reasons[id] = choice.reason | {"arrival": arrived + len(reasons)}
        seen |= {} if reward is None else {id: reward}
    store.add_answers(campaign, entries)
    store.set_reasons(campaign, reasons)
    return counts


def _cell(value: Any) -> str:
    value = value.get(REWARD, value) if isinstance(value, Mapping) else value
    value = value.item() if getattr(value, "shape", None) in ((), (1,)) else value
    return cell_text(int(value) if isinstance(value, bool) else value)
