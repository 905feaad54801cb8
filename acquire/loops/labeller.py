"""Answers from a command: a batch's rows go in and its labels come out, as JSON Lines."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from acquire.data.cells import fold
from acquire.data.reading import json_row
from acquire.data.writing import Columns, json_lines
from acquire.errors import AcquireError, InputError, counted
from acquire.loops import answers, skipping
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.stored import StoredCampaign
from acquire.notes import held_notes
from acquire.storage.backend import retried

_MOST_SKIPS_IN_A_ROW = 50


def labeller_arguments(command: str, folder: str) -> list[str]:
    """The command as words. No shell is involved."""
    try:
        program, *arguments = shlex.split(command)
    except ValueError as error:
        raise InputError(f"--labeller {command!r} is not a command ({error}). Check its quotes.") from None
    if not Path(folder).is_dir():
        raise InputError(f"The labeller's folder, {folder}, is gone. Give --labeller again from where it runs now.")
    found = shutil.which(os.path.join(folder, program) if os.path.dirname(program) else program)
    if found is None:
        raise InputError(
            f"--labeller: {program!r} was not found, or cannot be run. "
            'Name a program, as in --labeller "python label.py".'
        )
    return [found, *arguments]


def run_labeller(stored: StoredCampaign, settings: LabellingSettings, rows: Columns) -> None:
    """Commit each answer as its line arrives, so that a crash costs none that was paid for."""
    assert settings.labeller
    listener = _Listener(stored, settings.target, [str(id) for id in rows["id"]])
    # From a file, the labeller can read as slowly as it likes, and nothing waits on a full pipe.
    with tempfile.TemporaryFile() as batch:
        batch.write(json_lines(rows))
        batch.seek(0)
        try:
            process = subprocess.Popen(
                labeller_arguments(settings.labeller, settings.folder),
                cwd=settings.folder,
                env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"},
                stdin=batch,
                stdout=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise AcquireError(f"The labeller could not start ({error.strerror}). Check --labeller.") from None
    with process:
        assert process.stdout
        try:
            for line in process.stdout:
                listener.hear(line)
        except BaseException:
            process.kill()
            raise
    if listener.unanswered or process.returncode:
        ending = f"exited with status {process.returncode}" if process.returncode else "ended"
        raise AcquireError(
            f"The labeller {ending}, with {counted(len(listener.unanswered), 'row')} unanswered. {listener.fault}"
            "Its other answers are stored. Mend it, then run `acquire resume`."
        )


@retried
def refuse_endless_skipping(stored: StoredCampaign, since: int) -> None:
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

    def __init__(self, stored: StoredCampaign, target: str, ids: Sequence[str]) -> None:
        self._stored, self._target, self._asked = stored, target, set(ids)
        self._lines = 0
        self._refused = self._stray = ""
        self.unanswered = set(ids)

    @property
    def fault(self) -> str:
        return self._refused or self._stray

    def hear(self, line: str) -> None:
        self._lines += 1
        place = f"Line {self._lines} of its output"
        row = {fold(key): value for key, value in (json_row(line) or {}).items()}
        id, cell = row.get("id"), row.get(fold(self._target))
        if id is None or cell is None:
            if line.strip():
                shape = f'{{"id": ..., "{self._target}": ...}}'
                self._stray = self._stray or f"{place}, {line.strip()[:80]!r}, is not like {shape}. "
            return
        try:
            if id not in self._asked:
                raise InputError(f"{place}: id {id!r} is not in this batch.")
            untouched = {fold(key): value for key, value in json.loads(line).items()}
            if isinstance(untouched[fold(self._target)], list | dict):
                raise InputError(f"{place}: the answer is {cell[:40]}, not one class or one number.")
            self._store(answers.Told([id], [cell], lambda _: place))
        except InputError as error:
            self._refused = self._refused or f"{error} "
        else:
            self.unanswered.discard(id)

    @retried
    def _store(self, told: answers.Told) -> None:
        with held_notes(), self._stored.database.write() as store:
            if answers.record_told(store, self._stored, told, "labeller")["empty"]:
                skipping.skip(store, self._stored.id, told.ids, "labeller")
