"""What every call carries, since the server keeps no session."""

import base64
import threading

from pyarrow import flight


class Session:
    """Credentials at first, and then the latest token and cookies that any reply has brought."""

    def __init__(self, user: str | None, password: str | None, token: str | None) -> None:
        self._lock = threading.Lock()
        self._cookies: dict[str, str] = {}
        self._authorization = ""
        if token:
            self._authorization = f"Bearer {token}"
        elif user or password:
            self._authorization = "Basic " + base64.b64encode(f"{user or ''}:{password or ''}".encode()).decode()

    def headers(self) -> dict[str, str]:
        with self._lock:
            headers = {"authorization": self._authorization, "cookie": "; ".join(self._cookies.values())}
        return {name: value for name, value in headers.items() if value}

    def adopt(self, headers: dict[str, list[str]]) -> None:
        with self._lock:
            for token in headers.get("authorization", []):
                self._authorization = token
            for line in headers.get("set-cookie", []):
                cookie = line.partition(";")[0]
                self._cookies[cookie.partition("=")[0]] = cookie


class Carrier(flight.ClientMiddlewareFactory):  # type: ignore[misc]  # pyarrow has no types
    """Puts a session on each call of a connection."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def start_call(self, info: flight.CallInfo) -> "_Call":
        return _Call(self._session)


class _Call(flight.ClientMiddleware):  # type: ignore[misc]
    def __init__(self, session: Session) -> None:
        self._session = session

    def sending_headers(self) -> dict[str, str]:
        return self._session.headers()

    def received_headers(self, headers: dict[str, list[str]]) -> None:
        self._session.adopt(headers)
