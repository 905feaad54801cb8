"""Limits the size of inputs. Each limit is checked before the work that it bounds."""

import zipfile
from pathlib import Path
from typing import IO

from acquire.errors import InputError

MOST_ROWS = 50_000_000
MOST_COLUMNS = 20_000
MOST_SHEET_CELLS = 50_000_000
LONGEST_CELL = 1_000_000
LARGEST_FILE = 4 * 2**30
# Past this size, a file that packs over a hundredfold is no real table.
_ALWAYS_UNPACKED, _BEST_PACKING = 2**27, 100


def check_shape(source: str, rows: int = 0, columns: int = 0) -> None:
    for count, most, noun in ((rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns")):
        if count > most:
            raise InputError(f"{source} has {count:,} {noun}, and acquire takes {most:,}. Give it fewer.")


def most_unpacked(packed: int) -> int:
    return min(max(_ALWAYS_UNPACKED, _BEST_PACKING * packed), LARGEST_FILE)


def check_size(source: str | Path, size: int, most: int = LARGEST_FILE) -> None:
    if size > most:
        raise InputError(
            f"{source} is too large: it holds over {most / 2**20:,.0f} MiB, the limit for such a file. "
            "Split it, unpack it, or save its numbers as .npy."
        )


def check_archive(source: str | Path, file: IO[bytes] | Path, packed: int) -> None:
    """Refuse a zip file that unpacks to too much. Any other fault is left to its reader."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            check_size(source, sum(member.file_size for member in archive.infolist()), most_unpacked(packed))
