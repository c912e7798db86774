"""Results that the server may say are still good."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow

# About what a column takes besides its buffers. Without it there would be no bound on the number of empty results.
_COLUMN_OVERHEAD = 256


def key_of(sql: str, row: pyarrow.RecordBatch | None) -> bytes:
    """The key only finds the etag to offer. The server decides whether that holds for this user and session."""
    digest = hashlib.sha256(sql.encode())
    if row is not None:
        digest.update(row.schema.serialize())
        digest.update(row.serialize())
    return digest.digest()


@dataclass(frozen=True)
class Kept:
    etag: str
    schema: pyarrow.Schema
    batches: list[pyarrow.RecordBatch]
    size: int


class KeptResults:
    """Holds complete results within a budget of bytes, and drops the least recently used."""

    def __init__(self, budget: int) -> None:
        self._budget, self._size = budget, 0
        self._lock = threading.Lock()
        self._results: OrderedDict[bytes, Kept] = OrderedDict()

    def get(self, key: bytes) -> Kept | None:
        with self._lock:
            if key in self._results:
                self._results.move_to_end(key)
            return self._results.get(key)

    def keeping(
        self, key: bytes, etag: str, schema: pyarrow.Schema, batches: Iterable[pyarrow.RecordBatch]
    ) -> Iterator[pyarrow.RecordBatch]:
        """Pass batches on, and keep them if they all come and fit the budget."""
        held, size = [], (1 + len(schema)) * _COLUMN_OVERHEAD
        for batch in batches:
            size += batch.get_total_buffer_size() + batch.num_columns * _COLUMN_OVERHEAD
            held.append(batch)
            if size > self._budget:
                held.clear()
            yield batch
        self._put(key, Kept(etag, schema, held, size))

    def _put(self, key: bytes, result: Kept) -> None:
        with self._lock:
            if replaced := self._results.pop(key, None):
                self._size -= replaced.size
            if result.size <= self._budget:
                self._results[key] = result
                self._size += result.size
            while self._results and self._size > self._budget:
                self._size -= self._results.popitem(last=False)[1].size
