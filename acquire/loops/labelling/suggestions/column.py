"""Suggestions that come in a column of the pool. They are stored apart from the columns that a row shows."""

from dataclasses import replace

from acquire.data.cells.text import as_text, fold, text_column
from acquire.data.pools.build import Source
from acquire.data.pools.labels import MOST_CLASSES, read_numbers
from acquire.data.pools.pool import Part, Pool, Positions
from acquire.errors import InputError, counted, listed
from acquire.loops.labelling.options import Fixed
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.suggestions.stored import CONFIDENCE_COLUMN, LABEL_COLUMN, Suggestions, hidden_cells
from acquire.notes import inform, note
from acquire.spaces.read_results import comma_of


def set_apart(source: Source, target: str, labels: str | None, confidence: str | None) -> Source:
    """Move the columns of suggested `labels` and their `confidence`, where the source has them, out of its table.

    If `labels` is the target, the file's labels become suggestions, and no row has an answer.
    """
    if labels is None:
        return source
    table = source.table
    columns, hidden = dict(table.columns), {}
    is_target = fold(labels) == fold(target)
    if found := source.target_column(target) if is_target else table.find(labels):
        hidden[LABEL_COLUMN] = as_text(columns.pop(found))
        if is_target:
            columns[found] = text_column([""] * len(table))
    if confidence and (found := table.find(confidence)) and columns.pop(found, None) is not None:
        fix = ". --suggestion-confidence takes numbers that are higher where the machine is surer."
        hidden[CONFIDENCE_COLUMN] = text_column(read_numbers(table.text(found), table.place, fix, comma_of(table)))
    return replace(source, table=replace(table, columns=columns), hidden=hidden)


def without_suggestions(source: Source, settings: LabellingSettings) -> Source:
    """Drop the columns of suggestions from test rows or targets, which are predicted as new rows would be."""
    table = source.table
    names = (name for name in (settings.suggestions, settings.suggestion_confidence) if name)
    dropped = set(map(table.find, names)) - {table.find(settings.target)}
    return source.with_columns({n: c for n, c in table.columns.items() if n not in dropped})


def has_same_suggestions(pool: Pool, part: Part, positions: Positions) -> bool:
    """Whether a file that is given again suggests what it did before. Its rows are the pool's at `positions`."""
    if LABEL_COLUMN not in part.columns:
        return True
    stored = hidden_cells(pool, LABEL_COLUMN)
    return bool([stored[row] for row in positions.tolist()] == part.columns[LABEL_COLUMN].to_pylist())


def check_columns(source: Source, target: str, fixed: Fixed) -> None:
    """Refuse, for a new campaign, columns that are missing or that cannot have these roles."""
    labels, confidence = fixed.suggestions, fixed.suggestion_confidence
    others = {fold(name) for name in [fixed.id or "id", *(fixed.ignore or ()), *(fixed.types or ())]}
    if clash := next((name for name in (labels, confidence) if name and fold(name) in others), None):
        raise InputError(f"{clash!r} is for the suggestions, so leave it out of --id, --ignore, --text and --types.")
    if labels is None:
        if confidence is not None:
            raise InputError("--suggestion-confidence needs --suggestions, the column that it is about.")
        return
    if fold(labels) != fold(target) or not source.target_column(target):
        source.table.require(labels, "--suggestions")
    elif fixed.simulate:
        raise InputError("--simulate needs true answers in the target. Name another column with --suggestions.")
    if confidence is not None:
        source.table.require(confidence, "--suggestion-confidence")
        if fold(confidence) in (fold(labels), fold(target)):
            raise InputError(f"--suggestion-confidence names {confidence!r}, which holds labels. Name another column.")


def check_suggested(settings: LabellingSettings, pool: Pool) -> None:
    """Refuse a column that suggests no class or too many, and say what it holds."""
    if (column := settings.suggestions) is None:
        return
    if not (task := settings.target_task).takes_prior_knowledge:
        raise InputError(f"--suggestions does not go with {task.title}. Leave it out, and {column!r} is a feature.")
    answered = pool.distinct_labels
    suggestions = Suggestions.of(settings, pool, [], answered)
    classes, unknown = suggestions.classes, suggestions.unknown
    aside = f"{counted(unknown.total(), 'cell')} that name no class ({listed(map(repr, unknown), 5)})"
    if not classes:
        raise InputError(
            f"--suggestions: the column {column!r} {f'has only {aside}' if unknown else 'is empty'}. "
            "It must hold classes, spelt as the answers will be."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(f"--suggestions: {column!r} holds over {MOST_CLASSES:,} classes. Is it the right column?")
    if unknown:
        note(f"The column {column!r} has {aside}. Those rows have no suggestion.")
    if answered and set(classes).isdisjoint(answered):
        note(f"The column {column!r} suggests none of the answers ({listed(answered, 5)}). Are they spelt alike?")
    count = suggestions.count
    inform(f"{column!r} suggests a class for {counted(count, 'row')}. Suggestions are evidence, and never answers.")
