"""The Go tests start a cluster, and name it in ROOST_URI. ROOST_TLS_CERT is set if it has TLS."""

import os
import pathlib

import pytest
from adbc_driver_flightsql import DatabaseOptions, dbapi
from pyarrow import flight


@pytest.fixture(scope="session")
def uri():
    return os.environ["ROOST_URI"]


@pytest.fixture(scope="session")
def certificate():
    path = os.environ.get("ROOST_TLS_CERT")
    return pathlib.Path(path).read_text() if path else None


@pytest.fixture(scope="session")
def trust(certificate):
    return {DatabaseOptions.TLS_ROOT_CERTS.value: certificate} if certificate else {}


@pytest.fixture(scope="session")
def login(trust):
    return {"username": os.environ["ROOST_USER"], "password": os.environ["ROOST_PASSWORD"], **trust}


@pytest.fixture
def connect(uri, login):
    return lambda **options: dbapi.connect(uri, db_kwargs={**login, **options}, autocommit=True)


@pytest.fixture
def connection(connect):
    with connect() as opened:
        yield opened


@pytest.fixture
def cursor(connection):
    with connection.cursor() as opened:
        yield opened


@pytest.fixture
def plain(uri, login, certificate):
    """A pyarrow client, and the header with its token."""
    with flight.connect(uri, tls_root_certs=certificate) as client:
        yield client, client.authenticate_basic_token(login["username"], login["password"])
