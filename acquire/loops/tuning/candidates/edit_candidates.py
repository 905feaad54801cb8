"""A table of candidates as a campaign's space: when it is first given, and when it is edited or added to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from acquire.data.cells.text import fold
from acquire.data.files.table import Table
from acquire.data.pools.column_types import Kind
from acquire.errors import InputError, counted, listed, nearest, suggest
from acquire.loops.tuning.candidates.merge_candidates import merged_rows
from acquire.loops.tuning.candidates.table_rules import table_contexts, with_context_columns
from acquire.loops.tuning.results.answers import ToldTrial
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.stored import Rows, Snapshot
from acquire.notes import note
from acquire.spaces.candidates import Candidates, condition_kinds, read_candidates
from acquire.spaces.descriptors import read_descriptors
from acquire.spaces.molecules import molecular_descriptors
from acquire.spaces.parameters import value_text
from acquire.spaces.read import checked, refuse_formulas, with_aims
from acquire.spaces.rules.read import with_rules
from acquire.spaces.rules.read_aims import read_match
from acquire.spaces.space import Space
from acquire.storage.records import Json


@dataclass(frozen=True)
class TableEdit:
    """`told` are the results that the table brought."""

    rows: Rows
    told: list[ToldTrial]


def table_goals(table: Table, goals: Mapping[str, list[str]], rules: Json) -> Space:
    """With no parameters yet, and the objectives spelt as the table spells them."""
    spelt = {key: [table.find(name) or name for name in goals.get(key, [])] for key in ("minimize", "maximize")}
    match = {table.find(name) or name: window for name, window in read_match(rules.get("match", {})).items()}
    space = Space(parameters={}, require=goals.get("require", []), **spelt)
    space = checked(with_aims(space, rules | {"match": {name: window.model_dump() for name, window in match.items()}}))
    for name in (name for name in space.targets if not table.find(name)):
        refuse_formulas([name])
        # With no such column, nothing has been tried. But then a misspelt one would pass for a condition.
        if nearest(name, table.columns, cutoff=0.75):
            raise InputError(f"{table.source} has no column {name!r}. {suggest(name, table.columns)}")
        note(f"{table.source} has no column {name!r}, so every row is untried.")
    return space


def table_layout(
    table: Table, targets: Sequence[str], id: str | None, ignore: Sequence[str], types: Mapping[str, Kind]
) -> Json:
    """As `TuningSettings.table`."""
    id_column = table.require(id, "--id") if id else table.find("id")
    ignored = sorted(table.require(name, "--ignore") for name in ignore)
    results = [table.find(name) or name for name in targets]
    kinds = condition_kinds(table, [*ignored, *filter(None, [id_column, table.find("id")])], results, types)
    return {"id_column": id_column, "ignore": ignored, "kinds": kinds, "descriptors": {}}


def edited_rows(
    table: Table, settings: TuningSettings, snapshot: Snapshot | None, *, adding: bool = False
) -> TableEdit:
    """The table's rows join the stored ones. Unless `adding`, stored rows that it no longer has are withdrawn."""
    assert settings.table
    id_column, old = settings.table["id_column"], snapshot.rows if snapshot else None
    table = with_context_columns(table, settings.rules_by_flag)
    new = read_candidates(
        table, id_column, settings.table["kinds"], settings.space.targets, old.candidates if old else None
    )
    if old is None or snapshot is None:
        merged, places, offered = new, list(range(len(new))), set(range(len(new)))
    else:
        merged, places = merged_rows(new, table, snapshot, adding=adding)
        if not adding and min(places) >= len(old.candidates):
            raise InputError(
                f"Campaign {snapshot.record.name!r} was created on another table than {table.source}: they share no "
                "row. Use `acquire add` for more candidates, or another --name for a new campaign."
            )
        offered = set(places) | (set(range(len(old.candidates))) - set(old.withdrawn) if adding else set())
    if settings.simulate:
        offered = {row for row in offered if merged.results_at(row)}
        if not offered:
            raise InputError(f"{table.source} has no results for --simulate to reveal. Leave it out.")
    told = []
    for row, place in enumerate([] if settings.simulate else places):
        trial = snapshot.by_key.get(merged.ids[place]) if snapshot else None
        before = old.candidates.results_at(place) if old and place < len(old.candidates) else {}
        news = new.results_at(row)
        if trial and trial.state == "done":
            # Only cells that changed: the rest may have been corrected with `tell` since.
            news = {name: result for name, result in news.items() if before.get(name) != result}
        elif news == before or news.keys() <= set(merged.foreknown):
            continue
        if news:
            measured = {name: cell for name, cell in new.point(row).items() if name in settings.space.contexts}
            told.append(ToldTrial(table.place(row), merged.ids[place], news, measured))
    withdrawn = set(range(len(merged))) - offered
    if old and snapshot and not settings.simulate:
        _note_withdrawn([merged.ids[row] for row in sorted(withdrawn - set(old.withdrawn))], table, snapshot)
    return TableEdit(Rows(merged, sorted(withdrawn)), told)


def _note_withdrawn(ids: Sequence[str], table: Table, snapshot: Snapshot) -> None:
    if untried := [id for id in ids if id not in snapshot.by_key]:
        note(f"{table.source} lacks {counted(len(untried), 'untried row')}, which will no longer be proposed.")
    if tried := [id for id in ids if id in snapshot.by_key and snapshot.by_key[id].state == "done"]:
        note(
            f"{table.source} lacks the tried {'row' if len(tried) == 1 else 'rows'} {listed(tried, 5)}. A result still "
            "counts until you take it back with `acquire undo ID` and `acquire skip ID`."
        )


def with_table(settings: TuningSettings, candidates: Candidates, sources: Mapping[str, object]) -> TuningSettings:
    """With the parameters that the rows imply. `sources` are tables of descriptors, by condition."""
    assert settings.table
    described = dict(settings.table["descriptors"])
    for given, source in sources.items():
        name = next((name for name in candidates.conditions if fold(name) == fold(given)), None)
        if name is None:
            raise InputError(f"--descriptors names {given!r}, no condition. {suggest(given, candidates.conditions)}")
        texts = [value_text(level) for level in candidates.levels(name)]
        columns = read_descriptors(name, candidates.levels(name), source)
        described[name] = {column: dict(zip(texts, values, strict=True)) for column, values in columns.items()}
    molecules = [name for name, kind in settings.table["kinds"].items() if kind == "smiles" and name not in described]
    rules, declared = settings.rules_by_flag, table_contexts(candidates, settings.rules_by_flag)

    def space_with(descriptors: Mapping[str, dict[str, list[float]]]) -> Space:
        parameters = candidates.parameters(descriptors, declared)
        return checked(with_rules(Space(**settings.definition | {"parameters": parameters}), rules))

    space_with({})  # Before the slow part.
    descriptors = {name: molecular_descriptors(candidates.levels(name)) for name in molecules}
    for name, columns_by_value in described.items():
        texts = [value_text(level) for level in candidates.levels(name)]
        if missing := [text for text in texts if text not in next(iter(columns_by_value.values()))]:
            raise InputError(
                f"{listed(missing, 5)} of {name!r} has no descriptors. Add its row to their file, "
                f"and run `acquire tune` on the whole table with --descriptors '{name}=FILE'."
            )
        descriptors[name] = {column: [values[text] for text in texts] for column, values in columns_by_value.items()}
    space = space_with(descriptors)
    return replace(
        settings, definition=space.model_dump(mode="json"), table=settings.table | {"descriptors": described}
    )
