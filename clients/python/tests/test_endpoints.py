"""Against a server that misbehaves, or lays out results as Roost does not."""

import itertools
import os
import signal
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pyarrow
import pytest
from pyarrow import flight

import roost

NUMBERS = pyarrow.schema([("n", pyarrow.int64())])
REUSE = "arrow-flight-reuse-connection://?"


class Headers(flight.ServerMiddlewareFactory):
    """Notes what each call carried, and answers it with the next session."""

    def __init__(self):
        self.carried = []

    def start_call(self, info, headers):
        self.carried.append(headers.get("authorization", []) + headers.get("cookie", []))
        return Renewal(len(self.carried))


class Renewal(flight.ServerMiddleware):
    def __init__(self, number):
        self.number = number

    def sending_headers(self):
        return {"authorization": f"Bearer {self.number}", "set-cookie": f"s={self.number}; Path=/"}


class Scripted(flight.FlightServerBase):
    """Gives every statement the same endpoints. `rows` yields the batches of a ticket, as lists."""

    def __init__(self, rows, endpoints=(("", []),), ordered=False, tls=False):
        scheme, self.headers = "grpc+tls" if tls else "grpc", Headers()
        pair = [Path(os.environ[name]).read_bytes() for name in ("ROOST_TLS_CERT", "ROOST_TLS_KEY")]
        certificates = [tuple(pair)] if tls else None
        super().__init__(f"{scheme}://127.0.0.1:0", tls_certificates=certificates, middleware={"": self.headers})
        self.uri, self.rows, self.ordered = f"{scheme}://127.0.0.1:{self.port}", rows, ordered
        self.endpoints = [flight.FlightEndpoint(*endpoint) for endpoint in endpoints]

    def do_action(self, context, action):
        return []

    def get_flight_info(self, context, descriptor):
        return flight.FlightInfo(NUMBERS, descriptor, self.endpoints, ordered=self.ordered)

    def do_get(self, context, ticket):
        batches = (pyarrow.record_batch([values], NUMBERS) for values in self.rows(ticket.ticket))
        return flight.GeneratorStream(NUMBERS, batches)


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(Scripted(*args, **options))


def read(server):
    with roost.Client(server.uri, token="secret", tls_ca=os.environ["ROOST_TLS_CA"]) as client:
        return client.query("any").table["n"].to_pylist()


@pytest.mark.parametrize(("ordered", "want"), [(True, [1, 2]), (False, [2, 1])])
def test_a_late_endpoint_is_waited_for_only_if_ordered(serve, ordered, want):
    released = threading.Event()

    def rows(ticket):
        if ticket == b"late":
            assert released.wait(30)
            yield [1]
        else:
            yield [2]
            if ordered:
                released.set()

    got = []
    with roost.Client(serve(rows, [("late", []), ("early", [])], ordered).uri) as client:
        for batch in client.stream("any"):
            got += batch["n"].to_pylist()
            released.set()
    assert got == want


def test_another_location_is_tried_only_before_the_first_batch(serve):
    def going_down(ticket):
        if ticket == b"begun":
            yield [1]
        raise flight.FlightUnavailableError("going down")

    locations = [serve(going_down).uri, REUSE]
    assert read(serve(lambda _: [[1, 2]], [("", locations)])) == [1, 2]
    with pytest.raises(roost.Error, match="going down"):
        read(serve(lambda _: [[1, 2]], [("begun", locations)]))


def test_credentials_stay_off_plaintext(serve):
    exposed = serve(lambda _: [[1]])
    assert read(serve(lambda _: [[7]], [("", [exposed.uri, REUSE])], tls=True)) == [7]
    with pytest.raises(roost.Error, match="has no TLS"):
        read(serve(lambda _: [[7]], [("", [exposed.uri])], tls=True))
    assert exposed.headers.carried == []


def test_the_session_is_adopted_from_any_reply(serve):
    server = serve(lambda _: [[1]])
    read(server)
    assert server.headers.carried == [["Bearer secret"]] + [[f"Bearer {n}", f"s={n}"] for n in (1, 2, 3)]


def test_ctrl_c_ends_the_wait_for_a_statement():
    interrupted = threading.Event()

    class Slow(Scripted):
        def get_flight_info(self, context, descriptor):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            assert interrupted.wait(10)
            return super().get_flight_info(context, descriptor)

    # A job in the background begins with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Slow(lambda _: [[1]]) as server, roost.Client(server.uri) as client:
        with pytest.raises(KeyboardInterrupt):
            client.query("any")
        interrupted.set()


def test_a_slow_reader_holds_the_server_back(serve):
    mebibyte, sent = pyarrow.repeat(0, 1 << 17), itertools.count()
    server = serve(lambda _: (mebibyte for _ in sent))
    with roost.Client(server.uri) as client, client.stream("endless") as stream:
        for _ in itertools.islice(stream, 60):
            time.sleep(0.01)  # this is the slowness
        assert next(sent) < 60 + 48  # gRPC has a window of its own
