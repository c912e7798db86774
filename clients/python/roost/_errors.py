"""One exception for all that pyarrow raises about a call."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow
from pyarrow import flight


class Error(Exception):
    """The cluster refused or failed a statement, or could not be reached. `code` is gRPC's, such as "NOT_FOUND"."""

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code


# pyarrow's classes merge several codes, so only its words around the server's tell them apart.
_WRAPPING = re.compile(
    r"(?:Flight|gRPC) (?:returned )?(?P<code>[a-z ]+?) (?:error|call), with message: (?P<message>.*?)"
    r"(?:\. gRPC client debug context: .*|\. Detail: \w+)?$",
    re.DOTALL,
)
_RENAMED = {
    "timeout": "DEADLINE_EXCEEDED",
    "unauthorized": "PERMISSION_DENIED",
    "precondition failed": "FAILED_PRECONDITION",
}


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, flight.FlightError, OSError) as error:
        if not (found := _WRAPPING.search(str(error))):
            unavailable = isinstance(error, flight.FlightUnavailableError)
            raise Error(str(error), "UNAVAILABLE" if unavailable else "UNKNOWN") from error
        code = _RENAMED.get(found["code"], found["code"].upper().replace(" ", "_"))
        raise Error(found["message"], code) from None
