"""Python's driver writes, and pyiceberg reads the same tables through Roost's catalog."""

import datetime as dt
import decimal
import os
import time
import uuid

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi
from pyiceberg.catalog.sql import SqlCatalog


@pytest.fixture
def catalog():
    s3 = {"s3.endpoint": os.environ["S3_ENDPOINT"], "s3.region": os.environ["AWS_REGION"]}
    return SqlCatalog("roost", uri="sqlite:///" + os.environ["ROOST_CATALOG_FILE"], **s3)


def rows(cursor, sql):
    cursor.execute(sql)
    return cursor.fetch_arrow_table().to_pylist()


def stored(catalog, name):
    return sorted(catalog.load_table(name).scan().to_arrow().to_pylist(), key=lambda row: row["id"])


def test_pyiceberg_follows_every_change(cursor, catalog):
    cursor.execute("CREATE SCHEMA shop")
    cursor.execute("CREATE TABLE shop.t (id INTEGER NOT NULL, price DECIMAL(9,2), note VARCHAR DEFAULT 'none')")
    for sql in [
        "INSERT INTO shop.t SELECT range, range / 4, nullif(range % 3, 0) FROM range(3000)",
        "INSERT INTO shop.t (id) VALUES (-1)",
        "UPDATE shop.t SET price = price + 1 WHERE id % 50 = 0",
        "DELETE FROM shop.t WHERE id % 70 = 1",
        "ALTER TABLE shop.t RENAME note TO remark",
        "ALTER TABLE shop.t ADD note DATE",
        "ALTER TABLE shop.t ALTER id TYPE BIGINT",
        "ALTER TABLE shop.t ALTER price TYPE DECIMAL(20,2)",
        "UPDATE shop.t SET note = '2024-02-29' WHERE id < 9",
        "ALTER TABLE shop.t DROP remark",
        "ALTER TABLE shop.t ADD remark INTEGER DEFAULT 7",
        "OPTIMIZE shop.t",
        "VACUUM shop.t RETAIN 0 HOURS",
        "TRUNCATE shop.t",
    ]:
        cursor.execute(sql)
        assert stored(catalog, "shop.t") == rows(cursor, "FROM shop.t ORDER BY id"), sql
        # This scan trusts the bounds in the manifests.
        found = catalog.load_table("shop.t").scan(row_filter="price >= 749.50 or id < 0").to_arrow().num_rows
        assert [{"n": found}] == rows(cursor, "SELECT count(*) AS n FROM shop.t WHERE price >= 749.5 OR id < 0"), sql


def test_pyiceberg_reads_every_type(cursor, catalog):
    key = uuid.UUID(int=2**127 + 5)
    values = {
        "1::TINYINT": 1,
        "true": True,
        "18446744073709551615::UBIGINT": decimal.Decimal(2**64 - 1),
        "1.5::FLOAT": 1.5,
        "-1.25::DECIMAL(4,2)": decimal.Decimal("-1.25"),
        "'é'": "é",
        "'\\x00\\xFF'::BLOB": b"\x00\xff",
        f"'{key}'::UUID": key,
        "DATE '1969-12-31'": dt.date(1969, 12, 31),
        "TIME '01:02:03.000004'": dt.time(1, 2, 3, 4),
        "TIMESTAMP_S '2024-01-01 01:02:03'": dt.datetime(2024, 1, 1, 1, 2, 3),
        "TIMESTAMPTZ '2024-01-01 01:00+01'": dt.datetime.fromisoformat("2024-01-01T00:00+00:00"),
        "[[1], NULL]": [[1], None],
        "{'a': 1, 'b c': ['x']}": {"a": 1, "b c": ["x"]},
        "MAP {'k': 1}": [("k", 1)],
    }
    columns = ", ".join(f"{sql} AS c{i}" for i, sql in enumerate(values))
    cursor.execute(f"CREATE TABLE types AS SELECT 1 AS id, {columns}")
    cursor.execute("INSERT INTO types (id) VALUES (2)")
    assert [list(row.values()) for row in stored(catalog, "main.types")] == [
        [1, *values.values()],
        [2] + [None] * len(values),
    ]


def test_roost_goes_on_from_what_pyiceberg_wrote(cursor, catalog):
    cursor.execute("CREATE TABLE both_write AS SELECT range AS id FROM range(3)")
    catalog.load_table("main.both_write").append(pa.table({"id": [3, 4]}))
    cursor.execute("DELETE FROM both_write WHERE id % 2 = 1")
    assert (
        stored(catalog, "main.both_write")
        == rows(cursor, "FROM both_write ORDER BY id")
        == [{"id": 0}, {"id": 2}, {"id": 4}]
    )


@pytest.mark.filterwarnings("ignore:Cannot disable autocommit")
def test_execute_takes_effect_once_with_no_fetch_or_commit(uri, login, cursor):
    for sql, parameters in [
        ("CREATE TABLE once (n INTEGER)", None),
        ("INSERT INTO once VALUES (?)", (1,)),
        ("UPDATE once SET n = n + 1", None),
        ("INSERT INTO once VALUES (5) RETURNING n", None),
    ]:
        with dbapi.connect(uri, db_kwargs=login) as other, other.cursor() as writing:
            writing.execute(sql, parameters)
    assert cursor.execute("UPDATE once SET n = n * 10").rowcount == 2
    assert rows(cursor, "FROM once ORDER BY n") == [{"n": 20}, {"n": 50}]


def test_executemany_is_one_commit(cursor, catalog):
    cursor.execute("CREATE TABLE many (id INTEGER, s VARCHAR)")
    cursor.executemany("INSERT INTO many VALUES (?, ?)", [(i, f"it's {i}") for i in range(500)])
    assert cursor.rowcount == 500
    with pytest.raises(dbapi.Error, match="cannot hold"):
        cursor.executemany("INSERT INTO many VALUES (?, 'x')", [(1.0,), (1.5,)])
    assert stored(catalog, "main.many") == [{"id": i, "s": f"it's {i}"} for i in range(500)]
    assert len(catalog.load_table("main.many").snapshots()) == 1


def test_ingest_in_every_mode(cursor, catalog):
    data = pa.table({"id": [1, 2], "tag": pa.array(["a", None]).dictionary_encode()})

    def late():
        time.sleep(0.3)  # the refusal is ready before the dictionary is sent
        yield from data.to_batches()

    with pytest.raises(dbapi.Error, match="not found"):
        cursor.adbc_ingest("loaded", pa.RecordBatchReader.from_batches(data.schema, late()), mode="append")
    for mode, count in [("create", 2), ("append", 4), ("create_append", 6), ("replace", 2)]:
        assert cursor.adbc_ingest("loaded", data, mode=mode) == 2
        assert len(stored(catalog, "main.loaded")) == count
    with pytest.raises(dbapi.Error, match="exists"):
        cursor.adbc_ingest("loaded", data, mode="create")
    assert stored(catalog, "main.loaded") == data.to_pylist()


def test_large_batches_keep_every_value(cursor):
    """The kernel reads a batch in slices, so each layout's offsets count."""
    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string())), ("ok", pa.bool_())])
    makers = {
        pa.bool_(): lambda i: i % 3 == 0,
        pa.string(): lambda i: "é" * (i % 20),
        pa.large_binary(): lambda i: bytes([i % 256]) * (i % 15),
        pa.binary(2): lambda i: i.to_bytes(2, "big"),
        pa.decimal128(9, 2): lambda i: decimal.Decimal(i) / 100,
        pa.timestamp("ms"): lambda i: dt.datetime(2024, 1, 1) + dt.timedelta(milliseconds=i),
        pa.date64(): lambda i: dt.date(2000, 1, 1) + dt.timedelta(days=i),
        pa.dictionary(pa.int8(), pa.string()): lambda i: str(i % 100),
        pa.list_(pa.list_(pa.int64())): lambda i: [[i, None]] * (i % 3),
        pa.list_(pa.int32(), 2): lambda i: [i, None if i % 5 == 0 else -i],
        point: lambda i: {"x": None if i % 5 == 0 else i, "tags": [str(i)] * (i % 4), "ok": i % 11 == 0},
        pa.struct([("p", point)]): lambda i: {"p": None if i % 3 == 0 else {"x": i, "tags": None, "ok": i % 2 == 0}},
        pa.large_list(point): lambda i: [{"x": i, "tags": [None], "ok": None}, None][: i % 3],
        pa.struct([("n", pa.int64()), ("none", pa.null())]): lambda i: {"n": i, "none": None},
        pa.list_(pa.struct([("n", pa.int64())]), 1): lambda i: [{"n": i}],
        pa.map_(pa.string(), pa.float64()): lambda i: [(str(k), i / 2) for k in range(i % 3)],
    }
    ids = range(7000)
    columns = [pa.array([None if i % 7 == 0 else make(i) for i in ids], type) for type, make in makers.items()]
    data = pa.table([pa.array(ids), *columns], names=["id", *(f"c{i}" for i in range(len(columns)))]).slice(3)
    cursor.adbc_ingest("large", data)
    assert rows(cursor, "FROM large ORDER BY id") == data.to_pylist()


def test_columns_of_nothing_but_none(cursor):
    cursor.execute("CREATE TABLE sparse (id BIGINT, day DATE, tags VARCHAR[])")
    cursor.adbc_ingest("sparse", pa.table({"id": [1], "day": [None], "tags": [[None]]}), mode="append")
    cursor.executemany("INSERT INTO sparse VALUES (?, ?, ?)", [(1, None, [None])] * 2)
    assert rows(cursor, "FROM sparse") == [{"id": 1, "day": None, "tags": [None]}] * 3


def test_the_drivers_own_transactions(login):
    uri = os.environ["ROOST_URI_WITH_TRANSACTIONS"]
    with dbapi.connect(uri, db_kwargs=login) as one, dbapi.connect(uri, db_kwargs=login) as other:
        writing, reading = one.cursor(), other.cursor()
        with writing, reading:
            writing.execute("CREATE TABLE t AS SELECT 1::BIGINT AS n")
            one.commit()
            for end, count in [(one.rollback, 1), (one.commit, 3)]:
                writing.execute("INSERT INTO t VALUES (2)")
                writing.adbc_ingest("t", pa.table({"n": [3]}), mode="append")
                assert (len(rows(writing, "FROM t")), len(rows(reading, "FROM t"))) == (3, 1)
                end()
                assert len(rows(reading, "FROM t")) == count
