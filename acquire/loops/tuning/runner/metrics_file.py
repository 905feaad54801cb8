"""Reads a trial's results from the JSON, JSON Lines or CSV file that it wrote."""

import glob
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from acquire.data.cells.text import fold
from acquire.data.files.read import read_table
from acquire.errors import InputError, listed
from acquire.loops.tuning.runner.log_formats import COUNTERS
from acquire.loops.tuning.runner.parse_output import Form, OutputParser

FORMATS = (".json", ".jsonl", ".csv", ".tsv")

_LARGEST = 2**26

Report = dict[str, float]


class MetricsFile:
    """The file at `name`, which may hold a `*`. Make it before the trial starts: only later changes count."""

    def __init__(self, name: str, folder: str) -> None:
        self.name = name
        self._pattern = "*".join(map(glob.escape, os.path.join(folder, os.path.expanduser(name)).split("*")))
        self._before = self._versions()
        # A script may add its rows to those of earlier trials.
        newest = max(self._before, key=self._before.__getitem__, default=None)
        self._old = (newest, newest.read_bytes()) if newest and newest.stat().st_size <= _LARGEST else (None, b"")

    def read_into(self, output: OutputParser, targets: Sequence[str]) -> str | None:
        """Give the file's reports to `output`, and return what is wrong with the file, if anything."""
        now = self._versions()
        if not (written := [path for path in now if now[path] != self._before.get(path)]):
            return f"it did not write {self.name}"
        path = max(written, key=now.__getitem__)
        try:
            reports = self._reports(path, targets)
        except (InputError, OSError, ValueError, RecursionError) as error:
            return f"its {self.name} cannot be read ({error})"
        for report in reports:
            step = next((report[name] for name in ("step", *COUNTERS) if name in report and name not in targets), None)
            output.take(report if step is None or len(reports) == 1 else report | {"step": step}, Form.FILE)
        names = dict.fromkeys(name for report in reports for name in report)
        if not {*map(fold, names)} & {*map(fold, targets)}:
            return f"its {self.name} has no number for {listed(targets)}" + (f", only {listed(names)}" if names else "")
        return None

    def _versions(self) -> dict[Path, tuple[int, int, int]]:
        versions = {}
        for path in map(Path, glob.glob(self._pattern)):
            with suppress(OSError):
                if path.is_file():
                    versions[path] = (status := path.stat()).st_mtime_ns, status.st_ctime_ns, status.st_size
        return versions

    def _reports(self, path: Path, targets: Sequence[str]) -> list[Report]:
        if path.stat().st_size > _LARGEST:
            raise ValueError(f"it is larger than {_LARGEST >> 20} MiB")
        content, old = path.read_bytes(), self._old[1] if self._old[0] == path else b""
        kept = len(old) if old.endswith(b"\n") and content.startswith(old) and content != old else 0
        if path.suffix.lower() in (".csv", ".tsv"):
            header = old.partition(b"\n")[0] + b"\n" if kept else b""
            with TemporaryDirectory() as folder:
                (copy := Path(folder, path.name)).write_bytes(header + content[kept:])
                return _table_reports(copy, targets)
        try:
            documents = [json.loads(content[kept:], parse_int=float)]
        except json.JSONDecodeError:
            documents = [json.loads(line, parse_int=float) for line in content[kept:].splitlines() if line.strip()]
        return [report for report in _json_reports(documents) if report]


def _json_reports(node: object) -> Iterator[Report]:
    """Yield the reports in a list of objects, or in one object: first its histories, and last its own numbers.

    A nested name is joined with dots, as in `test.loss`, and also counts by itself if no other is the same.
    """
    if isinstance(node, list):
        for item in node:
            yield from _json_reports(item)
    if not isinstance(node, dict):
        return
    leaves = dict(_leaves(node, ""))
    ends = [name.rpartition(".")[2] for name in leaves]
    leaves |= {end: leaves[name] for name, end in zip(list(leaves), ends, strict=True) if ends.count(end) == 1}
    lists = {name: value for name, value in leaves.items() if isinstance(value, list)}
    for items in {id(value): value for value in lists.values()}.values():
        yield from _json_reports(items)
    # Keras's history has a list of numbers for each name.
    for row in range(max(map(len, lists.values()), default=0)):
        if report := _numbers({name: values[row] for name, values in lists.items() if row < len(values)}):
            yield {"step": row + 1.0} | report
    yield _numbers(leaves)


def _leaves(node: Mapping[str, object], prefix: str) -> Iterator[tuple[str, object]]:
    for name, value in node.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _table_reports(path: Path, targets: Sequence[str]) -> list[Report]:
    """Read a column for each name, or else a row for each, with the name first and the value beside it."""
    table = read_table(path, targets)
    rows = list(zip(*(table.text(column) for column in table.columns), strict=True))
    if len(table.columns) == 2 and not any(map(table.find, targets)):
        return [_numbers({name: value.replace(table.decimal, ".") for name, value in rows})]
    cells = ([cell.replace(table.decimal, ".") for cell in row] for row in rows)
    reports = [_numbers(dict(zip(table.columns, row, strict=True))) for row in cells]
    # With no header, the first row of names and values was taken for one.
    first, *rest = table.columns
    if len(rest) == 1 and not any(first in report for report in reports):
        return [_numbers({name: value.replace(table.decimal, ".") for name, value in [(first, rest[0]), *rows]})]
    return reports


def _numbers(cells: Mapping[str, object]) -> Report:
    numbers = {}
    for name, cell in cells.items():
        if isinstance(cell, float | str):
            with suppress(ValueError):
                numbers[name] = float(cell)
    return numbers
