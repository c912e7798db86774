"""Table t has 9 files of 20,000 rows: id, file, and text, the MD5 of id."""

import time

ROWS = 180_000
BIG = "SELECT id, repeat(text, 22) AS text FROM t"  # ten times the workers' spools
ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1"


def fetch(cursor, sql):
    cursor.execute(sql)
    return cursor.fetch_arrow_table()


def assert_every_id(table):
    assert table["id"].sort().to_pylist() == list(range(ROWS))


def total(connection, figure):
    with connection.cursor() as cursor:
        return sum(fetch(cursor, "CALL system.status()")[figure].to_pylist())


def eventually(holds):
    deadline = time.monotonic() + 20  # the workers would stop an unread task by themselves after 30 seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def await_idle(connection):
    eventually(lambda: total(connection, "running_tasks") + total(connection, "queued_tasks") == 0)
