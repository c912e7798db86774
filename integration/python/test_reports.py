"""Faults that users of other Flight SQL servers have reported."""

import json
import os

import pyarrow
import pytest
from pyarrow import flight
from table_t import BIG, assert_every_id, fetch


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, 1, 'a', NULL, [2] FROM t",
        "SELECT id, count(*), sum(file), max(text) FROM t GROUP BY id",
        "SELECT a.id, b.file FROM t a LEFT JOIN t b ON a.id = b.id + 170000",
    ],
)
def test_planned_and_streamed_schemas_agree(cursor, sql):
    planned = cursor.adbc_execute_schema(sql)
    table = fetch(cursor, sql)
    assert_every_id(table)
    assert table.schema.equals(planned, check_metadata=True)


def test_wide_rows_fit_the_message_limit(cursor):
    table = fetch(cursor, "SELECT repeat(text, 640) AS wide FROM t WHERE id < 2048")
    assert sum(len(value) for value in table["wide"].to_pylist()) == 2048 * 20480


def test_ddl_takes_effect_without_a_fetch(cursor, connect):
    with connect() as other, other.cursor() as creator:
        creator.execute("CREATE TABLE unfetched AS SELECT 7 AS n")
    assert fetch(cursor, "FROM unfetched").to_pylist() == [{"n": 7}]
    cursor.execute("DROP TABLE unfetched")


def test_abandoned_queries_hold_no_slots(cursor):
    for i in range(2):
        cursor.adbc_execute_partitions(f"{BIG} WHERE id <> {i}")
    assert_every_id(fetch(cursor, "SELECT id, -id FROM t"))


def test_logins_without_close_session_do_not_pile_up(uri, login, certificate, connect):
    for _ in range(int(os.environ["ROOST_TEST_LOGINS"])):
        with flight.connect(uri, tls_root_certs=certificate) as client:
            client.authenticate_basic_token(login["username"], login["password"])
    with connect() as last, last.cursor() as cursor:
        assert fetch(cursor, "SELECT 1").num_rows == 1


def test_introspection_reads_table_schemas(connection):
    assert connection.adbc_get_table_schema("t").names == ["id", "file", "text"]
    [catalog] = (
        connection.adbc_get_objects(depth="all", catalog_filter="roost", db_schema_filter="main").read_all().to_pylist()
    )
    [table] = catalog["catalog_db_schemas"][0]["db_schema_tables"]
    assert [column["column_name"] for column in table["table_columns"]] == ["id", "file", "text"]


def test_plain_sql_gets_every_row_from_the_first_endpoint(plain):
    client, token = plain
    options = flight.FlightCallOptions(headers=[token])
    info = client.get_flight_info(flight.FlightDescriptor.for_command("select id from t"), options)
    assert json.loads(info.app_metadata)["query_id"]
    assert_every_id(client.do_get(info.endpoints[0].ticket, options).read_all())


def test_coordinator_redeems_a_workers_ticket(plain):
    client, token = plain
    options = flight.FlightCallOptions(headers=[token, (b"roost-endpoints", b"all")])
    info = client.get_flight_info(flight.FlightDescriptor.for_command("SELECT id FROM t"), options)
    assert [len(endpoint.locations) for endpoint in info.endpoints] == [2, 2, 2]
    assert_every_id(pyarrow.concat_tables(client.do_get(e.ticket, options).read_all() for e in info.endpoints))
