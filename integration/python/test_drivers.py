"""Parameters, the catalog and errors, through ADBC and pyarrow."""

import datetime
import decimal
import uuid

import pyarrow
import pytest
from adbc_driver_flightsql import dbapi
from pyarrow import flight
from table_t import ROWS, assert_every_id


@pytest.mark.parametrize(
    "value",
    [
        -(2**63),
        0.1,
        "it's; -- \0 ü",
        b"\0\xff",
        True,
        None,
        decimal.Decimal("-0.001"),
        datetime.date(1969, 12, 31),
        datetime.time(23, 59, 59, 1),
        datetime.datetime(2024, 2, 29, 1, 2, 3, 4),
        datetime.datetime(2024, 2, 29, 1, 2, 3, 4, datetime.timezone(datetime.timedelta(hours=9))),
        [1, None, 3],
        {"a": "b"},
    ],
)
def test_adbc_parameter_comes_back(cursor, value):
    cursor.execute("SELECT ?", (value,))
    assert cursor.fetchall() == [(value,)]


def test_adbc_prepared_statement_is_reused(cursor):
    for wanted in (5, 170_000):
        cursor.execute("SELECT file FROM t WHERE id = ?", (wanted,))
        assert cursor.fetchall() == [(wanted // 20_000,)]
    key = uuid.UUID(int=7)
    cursor.execute("SELECT ?::VARCHAR, ?::VARCHAR", (key, datetime.timedelta(seconds=90)))
    assert cursor.fetchall() == [(str(key), "00:01:30")]


def test_adbc_catalog(connection):
    assert connection.adbc_get_info()["vendor_name"] == "Roost"
    assert (connection.adbc_current_catalog, connection.adbc_current_db_schema) == ("roost", "main")


def test_adbc_error_leaves_the_connection_usable(cursor):
    with pytest.raises(dbapi.ProgrammingError, match='table "nope" not found'):
        cursor.execute("FROM nope")
    cursor.execute("SELECT count(*) FROM t")
    assert cursor.fetchone() == (ROWS,)


def test_adbc_query_takes_a_batch_of_parameters(cursor):
    cursor.execute("SELECT file FROM t WHERE id = ?", pyarrow.record_batch({"id": [170_000, None, 5, 170_000]}))
    assert cursor.fetchall() == [(8,), (0,), (8,)]


def test_pyarrow_lists_tables_and_reads_one_by_its_path(plain):
    client, token = plain
    options = flight.FlightCallOptions(headers=[token])
    [listed] = client.list_flights(b"t", options)
    assert listed.descriptor.path == [b"roost", b"main", b"t"]
    assert listed.schema.names == client.get_schema(listed.descriptor, options).schema.names == ["id", "file", "text"]
    [endpoint] = client.get_flight_info(flight.FlightDescriptor.for_path("t"), options).endpoints
    assert_every_id(client.do_get(endpoint.ticket, options).read_all())
