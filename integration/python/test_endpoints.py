"""How ADBC and pyarrow read a result that is on several workers, each with one slot and a small spool."""

import contextlib
import hashlib
import os

import pyarrow
import pyarrow.compute
import pytest
from adbc_driver_flightsql import DatabaseOptions, dbapi
from adbc_driver_manager import StatementOptions
from pyarrow import flight
from table_t import BIG, ENDLESS, ROWS, assert_every_id, await_idle, eventually, fetch, total


def test_reads_every_endpoint(cursor):
    """Without the schema in FlightInfo the driver would lose the first endpoint's rows."""
    table = fetch(cursor, "SELECT id, text FROM t").sort_by("id")
    assert_every_id(table)
    assert table["text"].to_pylist() == [hashlib.md5(str(i).encode()).hexdigest() for i in range(ROWS)]


def test_partitions_can_be_read_on_another_connection(cursor, connect):
    partitions, _ = cursor.adbc_execute_partitions("SELECT id FROM t")
    assert len(partitions) == 3
    parts = []
    with connect() as other, other.cursor() as reader:
        for partition in partitions:
            reader.adbc_read_partition(partition)
            parts.append(reader.fetch_arrow_table())
    assert_every_id(pyarrow.concat_tables(parts))


def test_partitions_come_incrementally(cursor, connection):
    statement, parts = cursor.adbc_statement, []
    statement.set_options(**{StatementOptions.INCREMENTAL.value: "true"})
    statement.set_sql_query("SELECT id FROM t WHERE id >= 0")
    while partitions := statement.execute_partitions()[0]:
        assert 0 <= statement.get_option_float(StatementOptions.PROGRESS.value) <= 1
        for partition in partitions:
            with connection.cursor() as reader:
                reader.adbc_read_partition(partition)
                parts.append(reader.fetch_arrow_table())
    assert_every_id(pyarrow.concat_tables(parts))


def test_workers_take_a_token(uri, trust):
    token = {DatabaseOptions.AUTHORIZATION_HEADER.value: "Bearer " + os.environ["ROOST_TEST_TOKEN"], **trust}
    with dbapi.connect(uri, db_kwargs=token, autocommit=True) as connection, connection.cursor() as cursor:
        assert_every_id(fetch(cursor, "SELECT id FROM t"))


def test_workers_take_cookies(connect):
    with connect(**{DatabaseOptions.WITH_COOKIE_MIDDLEWARE.value: "true"}) as connection, connection.cursor() as cursor:
        connection.adbc_connection.set_options(**{"adbc.flight.sql.session.option.time_zone": "Asia/Tokyo"})
        assert_every_id(fetch(cursor, "SELECT id FROM t WHERE hour(to_timestamp(id % 2)) = 9"))


def test_failure_mid_stream_is_no_short_result(cursor):
    with pytest.raises(Exception, match="late failure"):
        fetch(cursor, "SELECT CASE WHEN id % 20000 < 19999 THEN id ELSE error('late failure') END FROM t")


def test_stalled_streams_hold_no_slot_and_stay_healthy(cursor, connection):
    cursor.execute(BIG)
    await_idle(connection)
    assert total(connection, "spool_bytes") > 0
    with connection.cursor() as other:
        assert_every_id(fetch(other, "SELECT id, file FROM t"))
    table = cursor.fetch_arrow_table()
    assert_every_id(table)
    assert pyarrow.compute.sum(pyarrow.compute.binary_length(table["text"])).as_py() == ROWS * 22 * 32


def test_endpoints_share_no_producer(cursor):
    sql = "SELECT a.id, repeat(b.text, 16) FROM t a JOIN t b ON a.id = (b.id + 90001) % 180000"
    assert "partitioned" in str(fetch(cursor, "EXPLAIN " + sql).to_pylist())
    assert_every_id(fetch(cursor, sql))


def test_schema_comes_before_the_first_row(plain, certificate, connection):
    client, token = plain
    options = flight.FlightCallOptions(headers=[token], timeout=20)
    info = client.get_flight_info(flight.FlightDescriptor.for_command(ENDLESS), options)
    with flight.connect(info.endpoints[0].locations[0], tls_root_certs=certificate) as worker:
        reader = worker.do_get(info.endpoints[0].ticket, options)
        assert reader.schema.equals(info.schema, check_metadata=True)
        reader.cancel()
    await_idle(connection)


def test_order_holds(cursor):
    assert fetch(cursor, "SELECT id FROM t ORDER BY id DESC")["id"].to_pylist() == list(reversed(range(ROWS)))


def test_one_connection_takes_many_open_streams(cursor, connection):
    """All go to one worker, and HTTP/2 servers often allow 100."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(connection.cursor()).execute(ENDLESS)
        eventually(lambda: total(connection, "running_tasks") > 0)
        for _ in range(120):
            stack.enter_context(connection.cursor()).execute(ENDLESS)
        assert fetch(cursor, "SELECT id FROM t WHERE id % 20000 = 0").num_rows == 9
    await_idle(connection)


def test_pyarrow_reads_from_each_worker(plain, certificate):
    client, token = plain
    options = flight.FlightCallOptions(headers=[token, (b"roost-endpoints", b"all")])
    info = client.get_flight_info(flight.FlightDescriptor.for_command("SELECT id FROM t"), options)
    assert len({endpoint.locations[0].uri for endpoint in info.endpoints}) == 3
    parts = []
    for endpoint in info.endpoints:
        assert endpoint.locations[0].uri.startswith(b"grpc+tls://")
        with flight.connect(endpoint.locations[0], tls_root_certs=certificate) as worker:
            parts.append(worker.do_get(endpoint.ticket, options).read_all())
    assert_every_id(pyarrow.concat_tables(parts))
