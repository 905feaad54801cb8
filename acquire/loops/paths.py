"""The names of the files that a campaign writes, and care for those that are there already."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from acquire.errors import InputError, counted
from acquire.notes import note


def file_stem(name: str) -> str:
    return re.sub(r"^\W+|[^\w.-]+", "_", name)[:60]


def batch_paths(campaign: str, round: int) -> Iterator[Path]:
    stem = f"{file_stem(campaign)}-batch-{round}"
    return (Path(f"{stem}.csv" if attempt == 1 else f"{stem}-{attempt}.csv") for attempt in count(1))


def keep_aside(path: Path) -> None:
    names = (path.with_name(f"old-{attempt}-{path.name}") for attempt in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    note(f"{path} held something that this campaign has not stored, so it was kept as {kept.name}.")


def untold_answers(path: Path, answers: int) -> InputError:
    return InputError(
        f"{path} holds {counted(answers, 'answer')} that acquire has not been told. "
        "Hand it in with `acquire tell` first, or name another file with --out."
    )
