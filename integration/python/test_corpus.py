"""Files from many Parquet writers must read as pyarrow reads them."""

import math
import os
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from adbc_driver_flightsql import dbapi

FILES = sorted(Path(os.environ["ROOST_CORPUS"], "parquet").glob("*.parquet"))

# What the kernel cannot read, with a part of its reason.
REFUSED = {"byte_stream_split_extended.gzip.parquet": "BYTE_STREAM_SPLIT"}

# pyarrow refuses this map's optional keys. Its one row is given here.
BEYOND_PYARROW = {
    "incorrect_map_schema.parquet": pyarrow.table(
        {"my_map": pyarrow.array([[("parent", "another"), ("name", "report")]], pyarrow.map_("string", "string"))}
    )
}


def comparable(value):
    """Make NaN equal to itself, and tell the two zeros apart."""
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else value.hex()
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    return value


def values(column):
    """Give timestamps as numbers: some are finer, or later, than Python's can be."""
    if pyarrow.types.is_struct(column.type):
        fields = {field.name: values(child) for field, child in zip(column.type, column.flatten(), strict=True)}
        return column.is_null().to_pylist(), fields
    if pyarrow.types.is_timestamp(column.type):
        nanoseconds = {"ms": 10**6, "us": 10**3, "ns": 1}[column.type.unit]
        return [None if ticks is None else ticks * nanoseconds for ticks in column.cast("int64").to_pylist()]
    return comparable(column.to_pylist())


def name_of(path):
    return path.name.removesuffix(".parquet").removesuffix(".snappy").removesuffix(".gzip")


def test_there_are_files():
    assert len(FILES) > 50


@pytest.mark.parametrize("path", [path for path in FILES if path.name not in REFUSED], ids=lambda path: path.name)
def test_reads_as_pyarrow_does(cursor, path):
    expected = BEYOND_PYARROW.get(path.name) or pyarrow.parquet.read_table(path)
    for step in ("flush", "warm"):
        cursor.execute(f"CALL system.{step}(?)", (name_of(path),))
        cursor.execute(f'FROM "{name_of(path)}"')
        got = cursor.fetch_arrow_table()
        assert got.column_names == expected.column_names
        for name in expected.column_names:
            assert values(got[name]) == values(expected[name]), f"column {name} after {step}"


@pytest.mark.parametrize(("name", "reason"), REFUSED.items())
def test_refusal_names_the_file_and_the_cause(cursor, name, reason):
    def read():
        cursor.execute(f'FROM "{name_of(Path(name))}"')
        cursor.fetch_arrow_table()

    with pytest.raises((dbapi.Error, OSError), match=f"{name}.*{reason}"):
        read()


@pytest.mark.parametrize("name", ["nan_in_stats", "single_nan", "floating_orders_nan_count", "float16_zeros_and_nans"])
def test_statistics_do_not_hide_nan(cursor, name):
    table = pyarrow.parquet.read_table(FILES[0].with_name(f"{name}.parquet"))
    for step in ("flush", "warm"):
        cursor.execute(f"CALL system.{step}(?)", (name,))
        for column in table.column_names:
            present = [value for value in table[column].to_pylist() if value is not None]
            nans = sum(math.isnan(value) for value in present)
            cursor.execute(f'SELECT count(*) FROM {name} WHERE "{column}" > 1e30')
            assert cursor.fetchone() == (nans,), f"column {column} after {step}"
            cursor.execute(f'SELECT coalesce(isnan(max("{column}")), false) FROM {name}')
            assert cursor.fetchone() == (nans > 0,), f"column {column} after {step}"
