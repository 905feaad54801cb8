"""Writes batches and exports to files, and never overwrites work that the campaign has not stored."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from acquire.data.cells.text import cell_text
from acquire.data.files.checksum import file_checksum
from acquire.data.files.read import PathLike
from acquire.data.files.write import Columns, unwritable, writable_path, write_table, write_whole
from acquire.errors import AcquireError, InputError, as_typed, counted
from acquire.loops.core.stored import StoredCampaign
from acquire.notes import held_notes, inform, note
from acquire.storage.backend import retried
from acquire.storage.store import Store
from acquire.storage.told import ToldFile, add_export, add_told_file, last_told, was_exported


@dataclass(frozen=True)
class FileState:
    """Whether all of a file's answers are stored, and how many of the others the campaign is waiting for."""

    is_stored: bool
    awaited: int = 0


class BatchFiles(ABC):
    """Names, checks and writes a campaign's files. A kind supplies the columns, and reads its own files back."""

    stored: StoredCampaign

    @abstractmethod
    def columns(self, ids: Sequence[str], path: Path, person: str) -> Columns:
        """The table that hands these proposals out, for the format of `path`."""

    @abstractmethod
    def state_of(self, path: Path) -> FileState:
        """Compare a file with what is stored. Raises `InputError` if it is no file of answers."""

    def holds(self, path: Path, ids: Sequence[str]) -> bool:
        """Whether a file has these proposals already. It may raise `InputError`."""
        return False

    def write_table(self, path: Path, columns: Columns) -> None:
        write_table(path, columns)

    def checked_path(self, out: PathLike, other_formats: Sequence[str] = ()) -> Path:
        """Refuse a path that cannot be written, the campaign's own files, and a batch that awaits `tell`."""
        path = writable_path(out, other_formats)
        if not path.exists():
            return path
        resolved = path.resolve()
        if resolved == self.stored.database.path or str(resolved) == self.stored.record().settings.get("source"):
            raise InputError(f"{path} is this campaign's input or database. Name another file with --out.")
        if awaited := self._state(path).awaited:
            raise InputError(
                f"{path} holds {counted(awaited, 'answer')} that acquire has not been told. "
                "Hand it in with `acquire tell` first, or name another file with --out."
            )
        return path

    def write(self, path: Path, content: Columns | bytes) -> None:
        """Write an export. Its checksum is kept, so that the next can replace it if nobody has touched it."""
        self._make_way(path)
        if isinstance(content, bytes):
            write_whole(path, content)
        else:
            self.write_table(path, content)
        with suppress(AcquireError, OSError), self.stored.database.write() as store:  # It may be read-only.
            add_export(store, self.stored.id, file_checksum(path))

    def write_batch(self, path: Path, ids: Sequence[str], person: str) -> None:
        columns = self.columns(ids, path, person)
        self._make_way(path)
        self.write_table(path, columns)
        self._record_blank(path, ids)

    def write_unnamed(self, round: int, ids: Sequence[str], person: str) -> Path:
        """Write a batch under a name of our own. A file that is there is never touched: it may be half filled in."""
        name = self.stored.record().name
        stem = f"{file_stem(f'{name}-{person}' if person else name)}-batch-{round}"
        paths = (Path(f"{stem}.csv" if attempt == 1 else f"{stem}-{attempt}.csv") for attempt in count(1))
        path = next(path for path in paths if not path.exists() or self._holds(path, ids))
        if not path.exists():
            self.write_batch(path, ids, person)
            if round == 1 and (self.stored.record().settings.get("source") or "").lower().endswith(".xlsx"):
                flags = as_typed(["--pending", "--out", str(path.with_suffix(".xlsx"))])
                inform(f"Batches are CSV files. For a workbook, run `acquire ask` with {flags}")
        return path

    def _make_way(self, path: Path) -> None:
        """Rename a file that is there, unless all that it can tell is stored."""
        if path.exists() and path.stat().st_size and not self._state(path).is_stored:
            keep_aside(path)

    @retried
    def _is_untouched_export(self, path: Path) -> bool:
        with suppress(OSError), self.stored.database.read() as store:
            return was_exported(store, self.stored.id, file_checksum(path))
        return False

    @retried
    def _record_blank(self, path: Path, ids: Sequence[str]) -> None:
        """Record that a new batch says nothing yet, so that an answer that is given again there is no repeat."""
        with self.stored.database.read() as store:
            if not self._taken_back(store, ids):
                return
        with self.stored.database.write() as store:
            add_told_file(store, self.stored.id, ToldFile(cell_text(path.name), "", {id: {} for id in ids}))

    @retried
    def _has_undone_answers(self, path: Path, ids: Sequence[str]) -> bool:
        with self.stored.database.read() as store:
            said = last_told(store, self.stored.id, cell_text(path.name))
            return any(said.get(id) for id in self._taken_back(store, ids))

    def _taken_back(self, store: Store, ids: Sequence[str]) -> set[str]:
        return {entry.key for entry in store.answer_log(self.stored.id, ids) if entry.source in ("undo", "relabel")}

    def _state(self, path: Path) -> FileState:
        if self._is_untouched_export(path):
            return FileState(is_stored=True)
        try:
            with held_notes(drop=True):
                return self.state_of(path)
        except InputError:
            return FileState(is_stored=False)

    def _holds(self, path: Path, ids: Sequence[str]) -> bool:
        try:
            with held_notes(drop=True):
                return self.holds(path, ids) and not self._has_undone_answers(path, ids)
        except InputError:
            return False


def file_stem(name: str) -> str:
    """Make a campaign's name safe to use in a file's name."""
    return re.sub(r"^\W+|[^\w.-]+", "_", name)[:60]


def keep_aside(path: Path) -> None:
    """Rename a file that is about to be written over."""
    names = (path.with_name(f"old-{attempt}-{path.name}") for attempt in count(1))
    try:
        kept = path.rename(next(name for name in names if not name.exists()))
    except OSError as error:
        raise unwritable(path, error) from None
    note(f"{path} held something that this campaign has not stored, so it was kept as {kept.name}.")
