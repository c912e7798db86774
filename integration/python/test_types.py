"""What Python ADBC makes of each of the kernel's types."""

import dataclasses
import datetime
import decimal
import pathlib
import struct

import pytest

LINES = (pathlib.Path(__file__).parent.parent / "testdata" / "types.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.split(" | ")[:2] for line in LINES if not line.startswith("#")]


@dataclasses.dataclass
class Nanoseconds:
    """A time or timestamp that Python's own types cannot hold."""

    count: int


NAMES = {**vars(datetime), "Decimal": decimal.Decimal, "struct": struct, "Nanoseconds": Nanoseconds}


def value_of(scalar):
    if scalar.is_valid and getattr(scalar.type, "unit", None) == "ns":
        return Nanoseconds(scalar.value)
    return scalar.as_py()


@pytest.mark.parametrize(("sql", "python"), CASES)
def test_every_type_arrives_by_value(cursor, sql, python):
    """Each worker sends the value, and a NULL of its type."""
    cursor.execute(f"SELECT id % 2 AS odd, v FROM t LEFT JOIN (SELECT {sql} AS v) ON id % 2 = 0 WHERE id % 20000 < 2")
    table = cursor.fetch_arrow_table()
    table.validate(full=True)
    want = eval(python, NAMES)
    assert table.num_rows == 18
    for odd, scalar in zip(table["odd"].to_pylist(), table["v"], strict=True):
        assert value_of(scalar) == (None if odd else want)


def test_result_columns_are_described(cursor):
    cursor.execute("SELECT (id / 7)::DECIMAL(12,3) FROM t WHERE id = 1")
    about = cursor.fetch_arrow_table().schema.field(0).metadata
    got = [about[b"ARROW:FLIGHT:SQL:" + key] for key in (b"TYPE_NAME", b"PRECISION", b"SCALE")]
    assert got == [b"DECIMAL(12,3)", b"12", b"3"]
