"""Table t has 9 files of 20,000 rows: id, file, and text, the MD5 of id."""

import datetime
import decimal
import hashlib
import json
import uuid

import pyarrow
import pyarrow.compute
import pytest
from adbc_driver_flightsql import dbapi
from pyarrow import flight

ROWS = 180_000


def assert_all_of_t(table):
    table = table.sort_by("id")
    assert table["id"].to_pylist() == list(range(ROWS))
    assert table["text"].to_pylist() == [hashlib.md5(str(i).encode()).hexdigest() for i in range(ROWS)]


def test_adbc_reads_every_endpoint(cursor):
    cursor.execute("SELECT id, text FROM t")
    assert_all_of_t(cursor.fetch_arrow_table())


def test_adbc_partitions_can_be_read_on_another_connection(cursor, uri, login):
    partitions, _ = cursor.adbc_execute_partitions("SELECT id, text FROM t")
    assert len(partitions) == 3
    parts = []
    with dbapi.connect(uri, db_kwargs=login, autocommit=True) as other, other.cursor() as reader:
        for partition in partitions:
            reader.adbc_read_partition(partition)
            parts.append(reader.fetch_arrow_table())
    assert_all_of_t(pyarrow.concat_tables(parts))


def test_adbc_result_ten_times_the_spool(cursor):
    cursor.execute("SELECT id, repeat(text, 22) AS text FROM t")
    table = cursor.fetch_arrow_table()
    assert pyarrow.compute.sum(table["id"]).as_py() == ROWS * (ROWS - 1) // 2
    assert pyarrow.compute.sum(pyarrow.compute.binary_length(table["text"])).as_py() == ROWS * 22 * 32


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
    assert connection.adbc_get_table_schema("t").names == ["id", "file", "text"]
    assert (connection.adbc_current_catalog, connection.adbc_current_db_schema) == ("roost", "main")
    [catalog] = connection.adbc_get_objects(depth="all").read_all().to_pylist()
    [table] = catalog["catalog_db_schemas"][0]["db_schema_tables"]
    assert [column["column_name"] for column in table["table_columns"]] == ["id", "file", "text"]


def test_adbc_error_leaves_the_connection_usable(cursor):
    with pytest.raises(dbapi.ProgrammingError, match='table "nope" not found'):
        cursor.execute("FROM nope")
    cursor.execute("SELECT count(*) FROM t")
    assert cursor.fetchone() == (ROWS,)


@pytest.fixture
def plain(uri, login):
    with flight.connect(uri) as client:
        yield client, client.authenticate_basic_token(login["username"], login["password"])


def test_pyarrow_gets_every_row_from_the_first_endpoint(plain):
    client, token = plain
    options = flight.FlightCallOptions(headers=[token])
    info = client.get_flight_info(flight.FlightDescriptor.for_command("SELECT id, text FROM t"), options)
    assert json.loads(info.app_metadata)["query_id"]
    assert_all_of_t(client.do_get(info.endpoints[0].ticket, options).read_all())


def test_pyarrow_reads_from_each_worker(plain):
    client, token = plain
    options = flight.FlightCallOptions(headers=[token, (b"roost-endpoints", b"all")])
    info = client.get_flight_info(flight.FlightDescriptor.for_command("SELECT id, text FROM t"), options)
    assert len({endpoint.locations[0].uri for endpoint in info.endpoints}) == 3
    parts = []
    for endpoint in info.endpoints:
        with flight.connect(endpoint.locations[0]) as worker:
            parts.append(worker.do_get(endpoint.ticket, options).read_all())
    assert_all_of_t(pyarrow.concat_tables(parts))
