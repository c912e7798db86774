"""The Go tests start a cluster, and name it in ROOST_URI."""

import os

import pytest
from adbc_driver_flightsql import dbapi


@pytest.fixture
def uri():
    return os.environ["ROOST_URI"]


@pytest.fixture
def login():
    return {"username": os.environ["ROOST_USER"], "password": os.environ["ROOST_PASSWORD"]}


@pytest.fixture
def connection(uri, login):
    with dbapi.connect(uri, db_kwargs=login, autocommit=True) as opened:
        yield opened


@pytest.fixture
def cursor(connection):
    with connection.cursor() as opened:
        yield opened
