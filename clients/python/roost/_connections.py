"""One connection to each node."""

import threading
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pyarrow import flight

from roost._errors import Error
from roost._session import Carrier, Session

REUSE_CONNECTION = "arrow-flight-reuse-connection://?"

# A frozen worker would otherwise hold its reader for ever.
_KEEPALIVE = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


@dataclass(frozen=True)
class TLS:
    """The contents of PEM files."""

    authorities: bytes | None
    certificate: bytes | None
    key: bytes | None = field(repr=False)


class Connections:
    def __init__(self, uri: str, tls: TLS, session: Session) -> None:
        if "://" not in uri:
            uri = ("grpc+tls://" if tls.authorities or tls.certificate else "grpc://") + uri
        self._tls, self._session = tls, session
        self._secure = urlsplit(uri).scheme == "grpc+tls"
        self._lock = threading.Lock()
        self._open: dict[str, flight.FlightClient] = {}
        self._open[REUSE_CONNECTION] = self._connect(uri)

    @property
    def coordinator(self) -> flight.FlightClient:
        return self.to(REUSE_CONNECTION)

    def to(self, location: str) -> flight.FlightClient:
        with self._lock:
            if not self._open:
                raise Error("the client is closed", "CANCELLED")
            if location not in self._open:
                self._open[location] = self._connect(location)
            return self._open[location]

    def _connect(self, location: str) -> flight.FlightClient:
        address = urlsplit(location)
        if address.scheme not in ("grpc", "grpc+tcp", "grpc+tls") or not address.hostname or not address.port:
            raise Error(f"{location} should be grpc://HOST:PORT or grpc+tls://HOST:PORT", "INVALID_ARGUMENT")
        if self._secure and address.scheme != "grpc+tls":
            raise Error(f"{location} has no TLS, so it is not sent this session's credentials", "UNAVAILABLE")
        return flight.FlightClient(
            location,
            tls_root_certs=self._tls.authorities,
            cert_chain=self._tls.certificate,
            private_key=self._tls.key,
            middleware=[Carrier(self._session)],
            generic_options=_KEEPALIVE,
        )

    def close(self) -> None:
        """Let go of them. Each closes once no stream uses it."""
        with self._lock:
            self._open.clear()
