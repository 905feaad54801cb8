"""Asks a campaign's suggester about the rows that it has not been asked about, and stores each reply as it comes."""

from collections.abc import Generator, Sequence
from contextlib import closing
from time import sleep

import numpy as np

from acquire.errors import counted
from acquire.loops.core.budget import budget_left
from acquire.loops.labelling.settings import REPLIES
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.suggestions.command import Reply, command_replies
from acquire.loops.labelling.suggestions.llm import PREFIX, Llm
from acquire.loops.labelling.suggestions.prompt import INSTRUCTIONS, Prompt, Row
from acquire.notes import inform, note
from acquire.progress import progress_bar
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.records import PartRecord

DEFAULT_MAX_CALLS = 1000
_EXAMPLES = 8
# Suggestions for rows that came with an answer only teach where the suggester goes wrong, and this many suffice.
_MOST_KNOWN_ROWS = 200
_SECONDS_OF_QUIET = 10.0


def collect_suggestions(stored: StoredLabelling) -> None:
    """Get the replies that are due. Of two processes that ask at once, the slower waits for the other."""
    while True:
        snapshot = Snapshot.of(stored)
        if budget_left(snapshot.record.budget, snapshot.proposals) == 0 or _collect(stored, snapshot):
            return
        inform("Another process is asking the suggester. Waiting for it.")
        _wait_for_quiet(stored)


def _wait_for_quiet(stored: StoredLabelling) -> None:
    """Wait until no reply has been stored for a while."""
    before, parts = None, _parts_stored(stored)
    while parts != before:
        sleep(_SECONDS_OF_QUIET)
        before, parts = parts, _parts_stored(stored)


def _collect(stored: StoredLabelling, snapshot: Snapshot) -> bool:
    """False if another process stored a reply meanwhile."""
    settings, asked = snapshot.settings, _rows_in(snapshot.replies)
    is_llm = (settings.suggester or "").startswith(PREFIX)
    order = np.random.default_rng(derive_seed(snapshot.record.seed, "suggester")).permutation(len(snapshot.pool))
    examples = _examples(snapshot, order.tolist()) if is_llm else []
    if is_llm and not settings.simulate:
        is_known = snapshot.pool.is_labelled[order]
        order = order[~is_known | (is_known.cumsum() <= _MOST_KNOWN_ROWS)]
    wanted = order[~np.isin(order, [*asked, *examples])].tolist()
    cap = DEFAULT_MAX_CALLS if settings.max_calls is None and is_llm else settings.max_calls
    rows = wanted if cap is None else wanted[: max(cap - len(asked), 0)]
    if len(rows) < len(wanted) and (rows or not snapshot.proposals):
        left_out = counted(len(wanted) - len(rows), "row")
        note(f"--max-calls {cap} leaves {left_out} without a suggestion. All would take {len(asked) + len(wanted):,}.")
    if not rows:
        return True

    source = (
        _llm_replies(snapshot, rows, examples) if is_llm else command_replies(settings, snapshot.pool, sorted(rows))
    )
    parts = len(snapshot.replies)
    with closing(source), progress_bar("Getting suggestions", len(rows)) as update:
        for replies in source:
            if not _save(stored, replies, parts):
                return False
            parts += 1
            update(advance=len(replies))
    suggested = Snapshot.of(stored).suggested
    if suggested and (useless := sum(suggested.labels[row] is None for row in rows)):
        note(f"The suggester named no class for {useless:,} of {counted(len(rows), 'row')}. Those have no suggestion.")
    return True


def _llm_replies(
    snapshot: Snapshot, rows: Sequence[int], examples: Sequence[int]
) -> Generator[list[Reply], None, None]:
    settings, pool = snapshot.settings, snapshot.pool
    shown = [name for name, kind in pool.schema.kinds.items() if kind not in ("unused", "image")]

    def cells_of(row: int) -> Row:
        cells = pool.cells([row], typed=True)
        return {name: cells[name][0] for name in shown}

    prompt = Prompt(
        settings.suggester_prompt or INSTRUCTIONS,
        settings.target,
        {name: (settings.descriptions or {}).get(name, "") for name in settings.classes or []},
        [(cells_of(row), str(snapshot.training[row])) for row in examples],
    )
    llm = Llm(model := (settings.suggester or "").removeprefix(PREFIX))
    note(f"Making {counted(len(rows), 'call')} to {model} at {llm.host}, one for each row. Ctrl-C keeps the replies.")
    for row, label in llm.suggestions(prompt, ((row, cells_of(row)) for row in rows)):
        yield [(row, label, None)]


def _examples(snapshot: Snapshot, order: Sequence[int]) -> list[int]:
    """A few answered rows, of as many classes as possible. An audit row is never one."""
    by_class: dict[object, list[int]] = {}
    for row in filter(snapshot.training.__contains__, order):
        by_class.setdefault(snapshot.training[row], []).append(row)
    in_turn = (rows[turn] for turn in range(_EXAMPLES) for rows in by_class.values() if turn < len(rows))
    return list(in_turn)[:_EXAMPLES]


def _rows_in(parts: Sequence[PartRecord]) -> list[int]:
    return [reply[0] for part in parts for reply in part.details["replies"]]


@retried
def _save(stored: StoredLabelling, replies: Sequence[Reply], parts: int) -> bool:
    """Store the replies, unless the campaign has other `parts` of replies than this process knows of."""
    with stored.database.write() as store:
        if store.part_count(stored.id, REPLIES) != parts:
            return False
        store.add_part(stored.id, REPLIES, len(replies), {"replies": list(replies)}, {})
    return True


@retried
def _parts_stored(stored: StoredLabelling) -> int:
    with stored.database.read() as store:
        return store.part_count(stored.id, REPLIES)
