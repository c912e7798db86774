"""Logging in, and running statements."""

from __future__ import annotations

import json
from contextlib import suppress
from os import PathLike
from pathlib import Path

import pyarrow
from pyarrow import flight

from roost._connections import TLS, Connections
from roost._endpoints import Reading
from roost._errors import Error, translated
from roost._interrupts import interruptibly
from roost._kept import KeptResults, key_of
from roost._result import About, Result, Stream
from roost._session import Session
from roost._statement import Parameters, execute, farewell, parameter_row


class Client:
    """One session on a cluster. Threads may share it, but a USE or a BEGIN then counts for them all."""

    def __init__(
        self,
        uri: str,
        *,
        user: str | None = None,
        password: str | None = None,
        token: str | None = None,
        tls_ca: str | PathLike[str] | None = None,
        tls_cert: str | PathLike[str] | None = None,
        tls_key: str | PathLike[str] | None = None,
        cache_bytes: int = 64 << 20,
    ) -> None:
        """Log in at grpc://HOST:PORT or grpc+tls://HOST:PORT.

        `token` is a bearer token, such as an OIDC JWT, and outranks `password`. The `tls_` arguments name PEM files.
        `cache_bytes` bounds the results that are kept by etag; 0 keeps none.
        """
        if (tls_cert is None) != (tls_key is None):
            raise ValueError("tls_cert and tls_key go together")
        tls = TLS(*(Path(path).read_bytes() if path else None for path in (tls_ca, tls_cert, tls_key)))
        self._kept = KeptResults(cache_bytes)
        with translated():
            self._connections = Connections(uri, tls, Session(user, password, token))
            # Any action trades credentials for a session. pyarrow's handshake is only for passwords.
            interruptibly(lambda: list(self._connections.coordinator.do_action(("GetSessionOptions", b""))))

    def query(
        self, sql: str, parameters: Parameters = (), *, no_cache: bool = False, timeout: float | None = None
    ) -> Result:
        """Run a statement and read all its rows. The arguments are those of `stream`."""
        with self.stream(sql, parameters, no_cache=no_cache, timeout=timeout) as stream:
            return Result(pyarrow.Table.from_batches(stream, stream.schema), stream.about)

    def stream(
        self, sql: str, parameters: Parameters = (), *, no_cache: bool = False, timeout: float | None = None
    ) -> Stream:
        """Run a statement, and read its rows a few batches ahead of the caller.

        `parameters` is a sequence for ? and $1, or a mapping for $name. With `no_cache`, neither the server nor this
        client reuses or keeps the result. `timeout` is in seconds, for each call to a node.
        """
        row = parameter_row(parameters)
        return interruptibly(lambda: self._start(sql, row, no_cache, timeout), abandon=Stream.close)

    def _start(self, sql: str, row: pyarrow.RecordBatch | None, no_cache: bool, timeout: float | None) -> Stream:
        key = key_of(sql, row)
        known = None if no_cache else self._kept.get(key)
        headers = [(b"cache-control", b"no-cache")] if no_cache else []
        if known:
            headers.append((b"if-none-match", known.etag.encode()))
        options = flight.FlightCallOptions(headers=headers, timeout=timeout)
        with translated():
            info = execute(self._connections.coordinator, sql, row, options)
        about = _about(info)
        if about.not_modified:
            if not known or known.etag != about.etag:
                raise Error("the server sent no rows, for an etag that this client does not hold", "INTERNAL")
            return Stream(about, known.schema, known.batches)
        reading = Reading(self._connections, info, options)
        batches = reading if about.cache == "bypass" else self._kept.keeping(key, about.etag, info.schema, reading)
        return Stream(about, info.schema, batches, reading.stop)

    def close(self) -> None:
        """End the session, which rolls back a transaction that is still open."""
        with suppress(Error):  # it is closed already
            farewell(self._connections.coordinator, "CloseSession")
        self._connections.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _about(info: flight.FlightInfo) -> About:
    said = json.loads(info.app_metadata or "{}")
    return About(
        said.get("query_id", ""), said.get("etag", ""), said.get("cache", "bypass"), said.get("not_modified", False)
    )
