"""Answers from a command: a batch's rows go in and its labels come out, as JSON Lines."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from acquire.data.cells.text import fold
from acquire.data.files.read import json_row
from acquire.data.files.write import Columns, json_lines
from acquire.errors import AcquireError, InputError, counted
from acquire.loops.core import tell
from acquire.loops.core.processes import Process, command_words, find_program
from acquire.loops.core.reader import Told
from acquire.loops.labelling.answering import answers
from acquire.loops.labelling.answering.read_labels import LabelReader
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.stored import StoredLabelling
from acquire.notes import held_notes, note
from acquire.storage.backend import retried

_MOST_SKIPS_IN_A_ROW = 50


def labeller_arguments(command: str, folder: str) -> list[str]:
    """The command as words. No shell is involved."""
    program, *arguments = command_words(command, "--labeller") or [""]
    if not Path(folder).is_dir():
        raise InputError(f"The labeller's folder, {folder}, is gone. Give --labeller again from where it runs now.")
    found = find_program(program, folder)
    if found is None:
        raise InputError(
            f"--labeller: {program!r} was not found, or cannot be run. "
            'Name a program, as in --labeller "python label.py".'
        )
    return [found, *arguments]


def run_labeller(stored: StoredLabelling, settings: LabellingSettings, rows: Columns) -> None:
    """Commit each answer as its line arrives, so that a crash costs none that was paid for."""
    assert settings.labeller
    listener = _Listener(stored, settings.target_names, [str(id) for id in rows["id"]])
    # From a file, the labeller can read as slowly as it likes, and nothing waits on a full pipe.
    with tempfile.TemporaryFile() as batch:
        batch.write(json_lines(rows))
        batch.seek(0)
        try:
            arguments = labeller_arguments(settings.labeller, settings.folder)
            process = Process(arguments, settings.folder, {"PYTHONIOENCODING": "utf-8"}, stdin=batch)
        except OSError as error:
            raise AcquireError(f"The labeller could not start ({error.strerror}). Check --labeller.") from None
        with process:
            for line in process.lines():
                listener.hear(line.text)
    if listener.unanswered or process.status:
        ending = f"exited with status {process.status}" if process.status else "ended"
        raise AcquireError(
            f"The labeller {ending}, with {counted(len(listener.unanswered), 'row')} unanswered. {listener.fault}"
            "Its other answers are stored. Mend it, then run `acquire resume`."
        )
    if listener.fault:
        note(f"Left out some of what the labeller printed. {listener.fault}".strip())


@retried
def refuse_endless_skipping(stored: StoredLabelling, since: int) -> None:
    """Skips cost no budget, so a broken labeller would be paid for the whole pool. `since` is a length of the log."""
    with stored.database.read() as store:
        latest = store.answer_log(stored.id)[since:][-_MOST_SKIPS_IN_A_ROW:]
    if len(latest) == _MOST_SKIPS_IN_A_ROW and all(entry.state == "skipped" for entry in latest):
        raise AcquireError(
            f"The labeller answered null for the last {_MOST_SKIPS_IN_A_ROW} rows, which are now skipped. "
            "Check it, then run `acquire resume`."
        )


class _Listener:
    """A bad line does not stop the reading, as those after it were paid for too."""

    def __init__(self, stored: StoredLabelling, targets: Sequence[str], ids: Sequence[str]) -> None:
        self._stored, self._targets, self._asked = stored, targets, set(ids)
        self._reader, self._lines = LabelReader(stored), 0
        self._refused = self._stray = ""
        self.unanswered = set(ids)

    @property
    def fault(self) -> str:
        return self._refused or self._stray

    def hear(self, line: str) -> None:
        self._lines += 1
        place = f"Line {self._lines} of its output"
        cells = json_row(line) or {}
        row = {fold(key): value for key, value in cells.items()}
        if (id := row.get("id")) is None or row.keys().isdisjoint(map(fold, self._targets)):
            if line.strip():
                shape = "{" + ", ".join(f'"{name}": ...' for name in ["id", *self._targets]) + "}"
                self._stray = self._stray or f"{place}, {line.strip()[:80]!r}, is not like {shape}. "
            return
        try:
            if id not in self._asked:
                raise InputError(f"{place}: id {id!r} is not in this batch.")
            self._store(self._reader.from_rows([cells], lambda _: place))
        except InputError as error:
            self._refused = self._refused or f"{error} "
        else:
            self.unanswered.discard(id)

    @retried
    def _store(self, told: Told) -> None:
        with held_notes(), self._stored.database.write() as store:
            if answers.record_told(store, self._stored, told, "labeller")["empty"]:
                tell.skip(store, self._stored.id, told.ids, "labeller")
