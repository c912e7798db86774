"""Reads all the endpoints of a result at once."""

import threading
from collections import deque
from collections.abc import Iterator

import pyarrow
from pyarrow import flight

from roost._connections import REUSE_CONNECTION, Connections
from roost._errors import Error, translated

# How many batches of each endpoint may wait for the caller.
_READ_AHEAD = 2


class Reading:
    """A thread for each endpoint. pyarrow lets go of the interpreter's lock while it waits and decodes."""

    def __init__(self, connections: Connections, info: flight.FlightInfo, options: flight.FlightCallOptions) -> None:
        self._connections, self._info, self._options = connections, info, options
        self._changed = threading.Condition()
        self._waiting: list[deque[pyarrow.RecordBatch]] = [deque() for _ in info.endpoints]
        self._running = set(range(len(self._waiting)))
        self._readers: list[flight.FlightStreamReader] = []
        self._failure: Exception | None = None
        self._stopped = False
        for number, endpoint in enumerate(info.endpoints):
            threading.Thread(target=self._feed, args=(number, endpoint), name="roost-endpoint", daemon=True).start()

    def __iter__(self) -> Iterator[pyarrow.RecordBatch]:
        """Yield an ordered result's endpoints one after another, and any other's batches as they come."""
        turns = deque(range(len(self._waiting)))
        while (batch := self._take(turns)) is not None:
            yield batch

    def _take(self, turns: deque[int]) -> pyarrow.RecordBatch | None:
        with self._changed:
            while turns:
                if self._failure:
                    raise self._failure
                candidates = [turns[0]] if self._info.ordered else turns
                ready = next((n for n in candidates if self._waiting[n] or n not in self._running), None)
                if ready is None:
                    self._changed.wait()
                elif self._waiting[ready]:
                    if not self._info.ordered:
                        turns.rotate(-1)
                    self._changed.notify_all()
                    return self._waiting[ready].popleft()
                else:
                    turns.remove(ready)
        return None

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
            for reader in self._readers:
                reader.cancel()

    def _feed(self, number: int, endpoint: flight.FlightEndpoint) -> None:
        failure = None
        try:
            self._read(endpoint, self._waiting[number])
        except Exception as error:
            failure = error
        with self._changed:
            self._failure = self._failure or failure
            self._running.remove(number)
            self._changed.notify_all()

    def _read(self, endpoint: flight.FlightEndpoint, queue: deque[pyarrow.RecordBatch]) -> None:
        """Try each location. The coordinator comes last, and can make again what a worker has lost."""
        locations = [location.uri.decode() for location in endpoint.locations] or [REUSE_CONNECTION]
        for left, location in zip(reversed(range(len(locations))), locations, strict=True):
            reader, begun = None, False
            try:
                with translated():
                    reader = self._open(location, endpoint.ticket)
                    for chunk in reader:
                        begun = True
                        self._put(queue, chunk.data)
                return
            except Error as error:
                # After the first batch, another location would repeat rows.
                lost = reader is None or (not begun and error.code in ("UNAVAILABLE", "DATA_LOSS"))
                if self._stopped or not (lost and left):
                    raise

    def _open(self, location: str, ticket: flight.Ticket) -> flight.FlightStreamReader:
        reader = self._connections.to(location).do_get(ticket, self._options)
        with self._changed:
            self._readers.append(reader)
            if self._stopped:
                reader.cancel()
        return reader

    def _put(self, queue: deque[pyarrow.RecordBatch], batch: pyarrow.RecordBatch) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._stopped or len(queue) < _READ_AHEAD)
            if self._stopped:
                raise Error("the result was closed", "CANCELLED")
            queue.append(batch)
            self._changed.notify_all()
