"""Arrow files as pyarrow writes them, in the encodings that pandas and Polars choose."""

import datetime as dt
import os
import pathlib
import struct

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi

MOMENT = dt.datetime(2023, 11, 14, 22, 13, 20)
COLUMNS = {
    "empty": pa.array(["", "b"]),
    "view": pa.array(["longer than twelve bytes", None], pa.string_view()),
    "bytes": pa.array([b"\xff", b""], pa.binary_view()),
    "category": pa.array(["x", None]).dictionary_encode(),
    "seconds": pa.array([MOMENT, None], pa.timestamp("s")).dictionary_encode(),
    "inner": pa.array([[{"s": "a"}, None], None], pa.large_list(pa.struct([("s", pa.string_view())]))),
    "pairs": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
}


def save(name, table, **options):
    path = pathlib.Path(os.environ["ROOST_LAKE"]) / f"{name}.arrow"
    with pa.ipc.new_file(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=1)
    return path


def test_values_survive(cursor):
    table = pa.table(COLUMNS)
    save("encoded", table)
    cursor.execute("FROM encoded")
    assert cursor.fetch_arrow_table().to_pylist() == table.to_pylist()
    cursor.execute("SELECT count(*) FROM encoded WHERE empty = ''")
    assert cursor.fetchall() == [(1,)]


def test_damaged_length_is_refused(cursor):
    path = save("damaged", pa.table({"s": ["x" * 77777]}), compression="zstd")
    path.write_bytes(path.read_bytes().replace(struct.pack("<q", 77777), struct.pack("<q", 1 << 39)))
    with pytest.raises(dbapi.Error, match="damaged.arrow"):
        cursor.execute("FROM damaged")
