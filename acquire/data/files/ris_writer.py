"""Writes a table as references in the RIS format."""

import re
from collections.abc import Iterator, Mapping, Sequence

from acquire.data.cells.text import cell_text, fold
from acquire.data.files.ris import NOTE_PREFIX, SAME_FIELD, SEPARATOR

_OTHER_TAG = re.compile(r"(?!TY|ER)[A-Z][A-Z0-9]")


def ris_bytes(columns: Mapping[str, Sequence[object]]) -> bytes:
    """Write a record for each row. A column that is no field of RIS becomes a note, such as `acquire: id = 7`.

    Reference managers keep notes, while they renumber the records and drop the tags that they do not know.
    """
    import rispy

    fields = {name: tag for tag, name in rispy.TAG_KEY_MAPPING.items() if tag not in ("ER", "UK")}
    tags = {SAME_FIELD[name]: fields[name] for name in SAME_FIELD}
    tags |= {name: tag for name, tag in fields.items() if name not in SAME_FIELD}

    def lines(row: Mapping[str, object]) -> Iterator[str]:
        yield f"TY  - {_one_line(row.get('type_of_reference')) or 'GEN'}"
        for name, cell in row.items():
            tag, text = name if _OTHER_TAG.fullmatch(name) else tags.get(fold(name)), _one_line(cell)
            if tag is None:
                yield f"N1  - {NOTE_PREFIX} {_one_line(name)} = {text}"
            elif tag != "TY" and text:
                entries = cell_text(cell).split(SEPARATOR) if tag in rispy.LIST_TYPE_TAGS else [text]
                yield from (f"{tag}  - {_one_line(entry)}" for entry in entries)
        yield from ("ER  - ", "")

    rows = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
    return "".join(f"{line}\r\n" for row in rows for line in lines(row)).encode()


def _one_line(cell: object) -> str:
    """A line break in a cell could start a tag of its own."""
    return " ".join(cell_text(cell).split())
