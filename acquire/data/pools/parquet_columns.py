"""Stores a part's columns as Parquet, and unpacks them only as far as they are used."""

import io
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from acquire.data.cells.text import Column
from acquire.errors import AcquireError

_ROWS_IN_A_GROUP = 8192


def packed(columns: Mapping[str, Column]) -> bytes:
    table, buffer = pa.table(dict(columns)), io.BytesIO()
    pq.write_table(
        table, buffer, _ROWS_IN_A_GROUP, compression="zstd", use_dictionary=False, write_statistics=False,
        write_page_checksum=True,
    )  # fmt: skip
    return buffer.getvalue()


class ParquetColumns(Mapping[str, Column]):
    def __init__(self, content: bytes) -> None:
        self._content, self._read = content, dict[str, Column]()
        self._metadata = pq.read_metadata(pa.BufferReader(content))
        self._names: dict[str, None] = dict.fromkeys(self._metadata.schema.to_arrow_schema().names)
        self.rows: int = self._metadata.num_rows

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Column:
        if name not in self._read:
            if name not in self._names:
                raise KeyError(name)
            # A small table is read whole, as each reading has its overhead.
            names = [name] if self.rows > 10 * _ROWS_IN_A_GROUP else None
            table = self._table(range(self._metadata.num_row_groups), names)
            self._read |= {name: table[name].combine_chunks() for name in table.column_names}
        return self._read[name]

    def at(self, rows: NDArray[np.int64]) -> Mapping[str, Column]:
        """Return these rows of every column, reading only the row groups that hold them."""
        if self._metadata.num_row_groups < 4 or len(self._read) == len(self) or not len(rows):
            return {name: self[name].take(rows) for name in self}
        sizes = np.array([self._metadata.row_group(group).num_rows for group in range(self._metadata.num_row_groups)])
        groups, which = np.unique(np.searchsorted(sizes.cumsum(), rows, "right"), return_inverse=True)
        within = rows - (sizes.cumsum() - sizes)[groups[which]] + (sizes[groups].cumsum() - sizes[groups])[which]
        table = self._table(groups.tolist(), None).take(within)
        return {name: table[name].combine_chunks() for name in table.column_names}

    def _table(self, groups: object, names: list[str] | None) -> pa.Table:
        file = pq.ParquetFile(pa.BufferReader(self._content), metadata=self._metadata, page_checksum_verification=True)
        try:
            return file.read_row_groups(groups, names)
        except (pa.ArrowException, OSError) as error:
            raise AcquireError(f"The campaign's stored rows are damaged ({error}). Restore it from a copy.") from None
