"""Roost reads what pyiceberg writes, commit by commit. pyiceberg's own scan is the oracle."""

import datetime as dt
import decimal
import json
import os
import subprocess
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_flightsql import dbapi
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.transforms import BucketTransform, DayTransform, IdentityTransform
from pyiceberg.types import DecimalType, DoubleType, LongType, StringType

TOKEN = "only-for-tests"


def rest_service(catalog):
    """The reading calls of the REST specification, over a SQL catalog."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status = 200
            match [unquote(part) for part in urlparse(self.path).path.split("/")[2:]]:
                case _ if self.headers["Authorization"] != f"Bearer {TOKEN}":
                    status, body = 401, {"error": {"message": "who?", "type": "NotAuthorizedException", "code": 401}}
                case ["config"]:
                    body = {"defaults": {}, "overrides": {}}
                case ["namespaces"]:
                    body = {"namespaces": [] if "parent=" in self.path else catalog.list_namespaces()}
                case ["namespaces", space, "tables"]:
                    body = {"identifiers": [{"namespace": t[:-1], "name": t[-1]} for t in catalog.list_tables(space)]}
                case ["namespaces", space, "tables", name]:
                    try:
                        table = catalog.load_table((space, name))
                        metadata = json.loads(table.metadata.model_dump_json())
                        body = {"metadata-location": table.metadata_location, "metadata": metadata}
                    except NoSuchTableError:
                        status, body = 404, {"error": {"message": name, "type": "NoSuchTableException", "code": 404}}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


class Lake:
    def __init__(self, folder, catalogs, cursor):
        self.folder, self.catalogs, self.cursor = folder, catalogs, cursor

    def rows(self, sql):
        self.cursor.execute(sql)
        return self.cursor.fetch_arrow_table().to_pylist()

    def agree(self, name, table, at="", **scan):
        want = sorted(table.scan(**scan).to_arrow().to_pylist(), key=lambda row: row["id"])
        sql = f"FROM {name} {at} ORDER BY id"
        assert self.rows(sql) == want
        self.rows(f"CALL system.warm('{name}')")
        assert self.rows(sql) == want

    def splits_read(self, sql):
        def total():
            return sum(n["splits_from_cache"] + n["splits_from_source"] for n in self.rows("CALL system.status()"))

        before = total()
        self.rows(sql)
        return total() - before


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("iceberg")
    (folder / "files").mkdir()
    s3 = {"s3.endpoint": os.environ["S3_ENDPOINT"], "s3.region": os.environ["AWS_REGION"]}
    bucket = os.environ["S3_WAREHOUSE"]
    local = SqlCatalog("default", uri=f"sqlite:///{folder}/local.db", warehouse=f"file://{folder}/files")
    remote = SqlCatalog("default", uri=f"sqlite:///{folder}/remote.db", warehouse=bucket.split("?")[0], **s3)
    for catalog in local, remote:
        catalog.create_namespace("db")
    service = rest_service(remote)
    threading.Thread(target=service.serve_forever, daemon=True).start()
    rest = f"http://127.0.0.1:{service.server_port}"
    catalogs = {
        "disk": {"url": f"sqlite:///{folder}/local.db", "warehouse": f"{folder}/files"},
        "bucket": {"url": f"sqlite:///{folder}/remote.db", "warehouse": bucket},
        "rest": {"url": rest, "properties": {"token": "${REST_TOKEN}"}},
        "locked": {"url": rest},
    }
    config = {"catalogs": {name: {"type": "iceberg", **options} for name, options in catalogs.items()}}
    (folder / "roost.yaml").write_text(json.dumps(config))
    command = [os.environ["ROOST_BINARY"], "serve", "--workers=2", "--listen=127.0.0.1:0", "--divide-size=0"]
    command += [f"--state={folder}/state", f"--config={folder}/roost.yaml"]
    env = {k: v for k, v in os.environ.items() if not k.startswith("ROOST_")} | {"REST_TOKEN": TOKEN}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            uri = server.stdout.readline().split()[1]
            with dbapi.connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
                yield Lake(folder, {"disk": local, "bucket": remote, "rest": remote}, cursor)
        finally:
            server.kill()
            service.shutdown()


def append(table, rows):
    table.append(pa.Table.from_pylist(rows, schema=table.schema().as_arrow()))


@pytest.mark.parametrize("catalog", ["disk", "bucket", "rest"])
def test_each_commit_shows_in_the_next_query(lake, catalog):
    name = f"{catalog}.db.t_{catalog}"
    point = pa.struct([("x", pa.int32()), ("y", pa.string())])
    schema = pa.schema(
        [("id", pa.int32()), ("city", pa.string()), ("at", pa.timestamp("us", "UTC")), ("f", pa.float32())]
        + [("price", pa.decimal128(9, 2)), ("p", point), ("ps", pa.list_(point)), ("m", pa.map_(pa.string(), point))]
    )
    table = lake.catalogs[catalog].create_table(name.split(".", 1)[1], schema)
    history = []

    def committed():
        lake.agree(name, table)
        if (snapshot := table.current_snapshot()) and snapshot not in history:
            history.append(snapshot)

    def rows(ids, **more):
        start, p = dt.datetime(2024, 1, 1, tzinfo=dt.UTC), {"x": 1, "y": "a", "z": 5, "why": "b"}
        fixed = {"f": 0.5, "price": decimal.Decimal("1.25"), "ps": [p, None], "m": {"k": p}} | more
        varying = [{"id": i, "city": ["Oslo", "Rom", None][i % 3], "p": [p, None][i % 2]} for i in ids]
        return [fixed | row | {"at": start + dt.timedelta(hours=5 * row["id"])} for row in varying]

    committed()
    append(table, rows(range(10)))
    committed()
    table.delete("id >= 3 and id < 6")
    committed()
    with table.update_spec() as spec:
        spec.add_field("city", IdentityTransform(), "by_city")
    append(table, rows(range(10, 20)))
    committed()
    with table.update_schema() as change:
        change.rename_column("city", "town")
        change.add_column(("p", "z"), LongType())
        change.rename_column(("ps", "element", "y"), "why")
        change.delete_column(("m", "value", "x"))
        change.update_column("id", LongType())
        change.update_column("f", DoubleType())
        change.update_column("price", DecimalType(20, 2))
    committed()
    # The old name comes back, with the old type, for another column.
    with table.update_schema() as change:
        change.add_column("city", StringType())
    committed()
    with table.update_spec() as spec:
        spec.remove_field("by_city")
        spec.add_field("at", DayTransform(), "by_day")
    append(table, rows(range(20, 30), town="Bern"))
    committed()
    table.overwrite(pa.Table.from_pylist(rows([30]), schema=table.schema().as_arrow()), "town = 'Oslo'")
    committed()

    for snapshot in history:
        lake.agree(name, table, f"AT (VERSION => {snapshot.snapshot_id})", snapshot_id=snapshot.snapshot_id)
    first = history[0]
    table.manage_snapshots().create_tag(first.snapshot_id, "first").commit()
    lake.agree(name, table, "AT (VERSION => 'first')", snapshot_id=first.snapshot_id)
    lake.agree(name, table, f"AT (TIMESTAMP => epoch_ms({first.timestamp_ms}))", snapshot_id=first.snapshot_id)
    gone = lake.rows(f"SELECT id FROM {name} AT (VERSION => 'first') EXCEPT SELECT id FROM {name} ORDER BY id")
    assert [row["id"] for row in gone] == [0, 3, 4, 5, 6, 9]

    lake.catalogs[catalog].drop_table(table.name())
    with pytest.raises(dbapi.Error, match="not in its catalog"):
        lake.rows(f"FROM {name}")


def test_pruning(lake):
    schema = pa.schema([("id", pa.int64()), ("at", pa.timestamp("us")), ("s", pa.string())])
    blind = {"write.metadata.metrics.default": "none"}
    tables = {
        name: lake.catalogs["disk"].create_table(f"db.{name}", schema, properties=properties)
        for name, properties in {"plain": {}, "hashed": blind, "daily": blind}.items()
    }
    tables["hashed"].update_spec().add_field("id", BucketTransform(4), "b").commit()
    tables["daily"].update_spec().add_field("at", DayTransform(), "d").commit()
    rows = [{"id": i, "at": dt.datetime(2024, 1, 1 + i // 10, 23, 59), "s": "x" * 40 + str(i)} for i in range(40)]
    append(tables["hashed"], rows)
    append(tables["daily"], rows)
    for start in range(0, 40, 10):
        append(tables["plain"], rows[start : start + 10])
    for table, condition, ids, splits in [
        ("plain", "id BETWEEN 18 AND 20", [18, 19, 20], 2),
        ("plain", f"s = '{'x' * 40}39'", [39], 4),  # its bounds are cut short
        ("plain", "s IS NULL", [], 0),
        ("hashed", "id = 17", [17], 1),
        ("daily", "\"at\" >= '2024-01-04'", list(range(30, 40)), 1),
    ]:
        sql = f"SELECT id FROM disk.db.{table} WHERE {condition}"
        assert lake.splits_read(sql) == splits, sql
        assert sorted(row["id"] for row in lake.rows(sql)) == ids


def test_types_and_files_without_ids(lake):
    values = {
        "id": pa.array([1]),
        "ok": pa.array([True]),
        "day": pa.array([dt.date(1960, 2, 3)]),
        "time": pa.array([dt.time(1, 2, 3, 4)]),
        "naive": pa.array([dt.datetime(2024, 1, 2, 3)]),
        "bytes": pa.array([b"\x00\xff"]),
        "fixed": pa.array([b"abc"], pa.binary(3)),
        "nested": pa.array([{"Tags": [["a"], []]}]),
    }
    data = pa.table(values)
    table = lake.catalogs["disk"].create_table("db.imported", data.schema)
    pq.write_table(data, lake.folder / "files/outside.parquet")
    table.add_files([f"{lake.folder}/files/outside.parquet"])
    table.update_schema().rename_column("ok", "fine").rename_column(("nested", "Tags"), "labels").commit()
    lake.agree("disk.db.imported", table)

    key = uuid.UUID(int=2**127 + 5)
    data = pa.table({"key": pa.array([key.bytes], pa.uuid())})
    lake.catalogs["disk"].create_table("db.keyed", data.schema).append(data)
    assert lake.rows(f"SELECT key::VARCHAR AS k FROM disk.db.keyed WHERE key = '{key}'") == [{"k": str(key)}]


def test_catalogs_are_browsed_and_fail_alone(lake):
    lake.catalogs["bucket"].create_table("db.Listed", pa.schema([("id", pa.int64())]))
    objects = lake.cursor.connection.adbc_get_objects(depth="tables").read_all().to_pylist()
    found = {
        (catalog["catalog_name"], schema["db_schema_name"], table["table_name"])
        for catalog in objects
        for schema in catalog["catalog_db_schemas"] or []
        for table in schema["db_schema_tables"] or []
    }
    assert {("bucket", "db", "Listed"), ("rest", "db", "Listed")} <= found
    assert lake.rows("SELECT count(*) AS n FROM REST.DB.listed, bucket.db.listed") == [{"n": 0}]
    with pytest.raises(dbapi.Error, match="catalog locked"):
        lake.rows("FROM locked.db.listed")
    with pytest.raises(dbapi.Error, match='did you mean "Listed"'):
        lake.rows("FROM rest.db.lisded")
    lake.cursor.connection.adbc_current_catalog = "rest"
    lake.cursor.connection.adbc_current_db_schema = "db"
    assert lake.rows("SELECT current_catalog() AS c, count(*) AS n FROM listed") == [{"c": "rest", "n": 0}]
