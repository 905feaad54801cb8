"""Reads references in the RIS format, which reference managers and literature databases export, as a table."""

import io
import re
from collections import defaultdict
from typing import Any

from acquire.data.cells.text import text_column
from acquire.data.files.table import Table
from acquire.errors import InputError

_START = re.compile(r"^TY  -", re.MULTILINE)
_TAGGED = re.compile(r"^[A-Z][A-Z0-9]  -", re.MULTILINE)
# A word processor or a web page changes the spaces and the hyphen after a tag.
_RETYPED_TAG = re.compile("^\ufeff?([A-Z][A-Z0-9])[ \xa0]{2}[-\u2013\u2014]")
NOTE_PREFIX = "acquire:"
"""Starts a note or a keyword that holds a column of ours. A reference manager may turn a note into HTML."""
_OUR_NOTE = re.compile(rf"(?:<p>)?{NOTE_PREFIX} *(.+?) *= *(.*?)(?:</p>)?")
SEPARATOR = "; "
"""Joins the entries of a repeated field. Within an entry, a semicolon is followed by a no-break space instead."""
# Databases differ in the tag that they use for one field.
SAME_FIELD = {
    "primary_title": "title",
    "notes_abstract": "abstract",
    "first_authors": "authors",
    "publication_year": "year",
    "id": "reference_id",  # Joined exports repeat it, so it cannot name the rows.
    "label": "reference_label",  # A reference manager's own, and no answer.
}


def is_ris(text: str) -> bool:
    """Return whether a text opens with a RIS record, perhaps below a few lines that name its provider."""
    head = "".join(_lines(text[:4096])[:20])
    return bool(_START.search(head)) and len(_TAGGED.findall(head)) > 1


def ris_table(source: str, text: str) -> Table:
    """Build a table with a row for each record. Fields have rispy's names, and repeated ones are joined by `; `."""
    import rispy

    lines = _lines(text)
    starts = [number for number, line in enumerate(lines, 1) if _START.match(line)]
    if not starts:
        raise InputError(f"{source} has no RIS record, each of which starts with a line `TY  - `. Export it again.")
    records = []
    for start, end in zip(starts, [*starts[1:], len(lines) + 1], strict=True):
        # Each is parsed alone and given an end, as rispy drops or merges a record whose `ER` line is missing.
        record = "".join(_unwrapped(lines[start - 1 : end - 1]))
        records.append(_cells(rispy.loads(f"{record}\nER  - \n", enforce_list_tags=False)[0]))
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: text_column(row.get(name) for row in records) for name in names}
    return Table(source, columns, starts, "line", texts=[name for name in ("title", "abstract") if name in columns])


def _lines(text: str) -> list[str]:
    return [_RETYPED_TAG.sub(r"\1  -", line) for line in io.StringIO(text, newline=None)]


def _unwrapped(lines: list[str]) -> list[str]:
    """Join each line that has no tag to the one before. rispy cannot do so for a tag that was repeated."""
    fields: list[list[str]] = []
    for line in filter(None, map(str.rstrip, lines)):
        if _TAGGED.match(line):
            fields.append([])
        fields[-1].append(line.lstrip())
    return [" ".join(field) + "\n" for field in fields]


def _cells(record: dict[str, Any]) -> dict[str, str]:
    values: defaultdict[str, list[str]] = defaultdict(list)
    unknown = record.pop("unknown_tag", {})
    for name, value in (record | unknown).items():
        for part in value if isinstance(value, list) else [value]:
            ours = _OUR_NOTE.fullmatch(part) if name in ("notes", "keywords") else None
            entry = part.replace(SEPARATOR, ";\xa0") if isinstance(value, list) else part
            values[ours[1] if ours else SAME_FIELD.get(name, name)].append(ours[2] if ours else entry)
    return {name: SEPARATOR.join(dict.fromkeys(filter(None, parts))) for name, parts in values.items()}
