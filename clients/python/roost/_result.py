"""A result, whole or as a stream."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pyarrow

from roost._errors import Error

if TYPE_CHECKING:
    import pandas
    import polars


@dataclass(frozen=True)
class About:
    """What the server said of a result."""

    query_id: str
    etag: str
    cache: Literal["hit", "miss", "bypass"]
    """Of the server's result cache."""
    not_modified: bool
    """Whether the rows are those that this client had kept."""


@dataclass(frozen=True)
class Result:
    """All the rows of a statement."""

    table: pyarrow.Table
    about: About

    def to_pandas(self) -> pandas.DataFrame:
        """The columns stay Arrow's, since NumPy's would round integers that have a NULL among them."""
        import pandas

        def dtype(of: pyarrow.DataType) -> pandas.ArrowDtype | None:
            return None if pyarrow.types.is_interval(of) else pandas.ArrowDtype(of)  # pandas has its own DateOffset

        return self.table.to_pandas(types_mapper=dtype)

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self.table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


class Stream:
    """Record batches, to be read once. They are complete if the iteration ends without an error."""

    def __init__(
        self,
        about: About,
        schema: pyarrow.Schema,
        batches: Iterable[pyarrow.RecordBatch],
        stop: Callable[[], None] = lambda: None,
    ) -> None:
        self.about = about
        self.schema = schema
        self._batches = iter(batches)
        self._complete = False
        # A stream that is dropped, or still open at exit, stops too.
        self._stop = weakref.finalize(self, stop)

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> pyarrow.RecordBatch:
        # A generator that has failed would seem to have reached its end.
        if not (self._stop.alive or self._complete):
            raise Error("the stream was closed, or has failed", "CANCELLED")
        try:
            return next(self._batches)
        except StopIteration:
            self._complete = True
            raise
        except BaseException:
            self.close()
            raise

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pyarrow.RecordBatchReader.from_batches(self.schema, self).__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        """Stop the query, if it has rows left."""
        self._stop()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
