"""Against three workers behind TLS and a password, which integration/clients_test.go starts."""

import datetime
import decimal
import gc
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import Path

import polars
import pyarrow
import pytest

import roost

ROWS = 60_000  # of table t
ENDLESS = "SELECT range, repeat('x', 100) FROM range(1000000000000)"


def connect(**changes):
    login = {name: os.environ[f"ROOST_{name.upper()}"] for name in ("user", "password", "tls_ca")}
    return roost.Client(os.environ["ROOST_URI"], **login | changes)


@pytest.fixture
def client():
    with connect() as opened:
        yield opened


def value(client, sql, parameters=()):
    return client.query(sql, parameters).table[0][0].as_py()


def status(client, column):
    """The coordinator's figure comes first."""
    return client.query("CALL system.status()").table[column].to_pylist()


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_installed_package_is_typed():
    assert resources.files("roost").joinpath("py.typed").is_file()
    assert Path(__file__).parents[1] not in Path(roost.__file__).parents


def test_rows_come_from_every_worker(client):
    before = status(client, "result_bytes")
    ids = client.query("FROM t", no_cache=True).table["id"].to_pylist()
    sent = [now - then for now, then in zip(status(client, "result_bytes"), before, strict=True)]
    assert sorted(ids) == list(range(ROWS))
    assert sent[0] == 0
    assert min(sent[1:]) > 100_000


def test_order_is_kept(client):
    assert client.query("FROM t ORDER BY id DESC").table["id"].to_pylist() == list(reversed(range(ROWS)))


def test_pandas_and_polars(client):
    result = client.query("SELECT id, nullif(id, 0) + 9007199254740992 AS big, 1.25 AS price, [id] AS ids FROM t")
    pandas_frame, polars_frame = result.to_pandas().sort_values("id"), result.to_polars().sort("id")
    want = {"id": 1, "big": 9007199254740993, "price": decimal.Decimal("1.25"), "ids": [1]}
    assert pandas_frame.iloc[1].to_dict() == polars_frame.row(1, named=True) == want
    assert pandas_frame["big"].count() == polars_frame["big"].count() == ROWS - 1
    assert client.query("SELECT INTERVAL 2 DAY AS i").to_pandas()["i"][0].days == 2
    assert polars.DataFrame(client.stream("FROM t")).height == ROWS
    assert list(client.query("FROM t WHERE id < 0").to_pandas()) == ["id", "file", "text"]


def test_parameters(client):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, 6, datetime.timezone.utc)
    values = [1, None, "it's; --", b"\0\xff", decimal.Decimal("-1.50"), moment, moment.date(), [1, None], {"a": 2}]
    row = client.query("SELECT " + ", ".join("?" * len(values)), values).table.to_pylist()[0]
    assert list(row.values()) == values
    assert value(client, "SELECT $b - $a", {"a": 1, "b": 5}) == 4
    with pytest.raises(TypeError):
        client.query("SELECT ?", "x")
    with pytest.raises(roost.Error, match="one row|parameter"):
        client.query("SELECT ?, ?", [1])


def test_a_result_is_kept_until_it_changes(client):
    client.query("CREATE TABLE kept AS SELECT 1 AS n")
    total = "SELECT sum(n) + ? FROM kept"
    eventually(lambda: client.query(total, [10]).about.not_modified)
    assert (value(client, total, [20]), value(client, total, [10])) == (21, 11)
    assert client.query(total, [10], no_cache=True).about.cache == "bypass"
    client.query("INSERT INTO kept VALUES (?)", [5])
    assert value(client, total, [10]) == 16


def test_only_whole_results_are_kept_and_within_the_budget():
    ids = "SELECT id + ? FROM t"
    with connect(cache_bytes=ROWS * 8 * 3 // 2) as client:
        with client.stream(ids, [1]) as abandoned:
            next(abandoned)
        asked = [(ids, [1]), ("FROM t", []), ("FROM t", []), (ids, [1]), (ids, [2]), (ids, [1])]
        assert [client.query(*query).about.not_modified for query in asked] == [False, False, False, True, False, False]


def test_the_session_is_carried(client):
    for statement in ("CREATE TABLE ledger (n INTEGER)", "BEGIN", "INSERT INTO ledger VALUES (1)"):
        client.query(statement)
    with connect() as other:
        assert (value(client, "SELECT count(*) FROM ledger"), value(other, "SELECT count(*) FROM ledger")) == (1, 0)
        client.query("COMMIT")
        assert value(other, "SELECT count(*) FROM ledger") == 1
        eventually(lambda: client.query("SELECT count(*) FROM ledger").about.not_modified)
        client.query("CREATE SCHEMA s; CREATE TABLE s.ledger AS FROM range(2); USE s")
        assert (value(client, "SELECT count(*) FROM ledger"), value(other, "SELECT count(*) FROM ledger")) == (2, 1)


def test_a_token_or_a_certificate_logs_in():
    certificate = {"tls_cert": os.environ["CAROL_CERT"], "tls_key": os.environ["CAROL_KEY"]}
    for user, login in {"tom": {"token": os.environ["TOM_TOKEN"]}, "carol": certificate}.items():
        with connect(user=None, password=None, **login) as client:
            assert value(client, "SELECT current_user FROM t WHERE id = 7") == user


@pytest.mark.parametrize("closed", [True, False])
def test_leaving_a_stream_stops_its_query(client, closed):
    stream = client.stream(ENDLESS)
    next(stream)
    if closed:
        stream.close()
        with pytest.raises(roost.Error, match="closed"):
            next(stream)
    else:
        del stream
        gc.collect()
    eventually(lambda: not any(status(client, "running_tasks") + status(client, "spool_bytes")))


def test_a_failed_stream_never_looks_complete(client):
    stream = client.stream("SELECT CASE WHEN id = 59999 THEN error('late') END FROM t")
    with pytest.raises(roost.Error, match="late$"):
        list(stream)
    with pytest.raises(roost.Error):
        next(stream)
    with pytest.raises(pyarrow.ArrowException, match="late"):
        pyarrow.table(client.stream("SELECT CASE WHEN id = 59999 THEN error('late') END FROM t"))


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda n: client.query("FROM t WHERE id % 1000 < ?", [n]).table.num_rows, range(8))
        assert list(counts) == [n * ROWS // 1000 for n in range(8)]


@pytest.mark.parametrize(
    ("fail", "code", "message"),
    [
        (lambda client: client.query("SELEC 1"), "INVALID_ARGUMENT", "^Parser Error"),
        (lambda client: client.query("CREATE SCHEMA main"), "ALREADY_EXISTS", "main"),
        (lambda client: client.query(f"SELECT max(range) FROM ({ENDLESS})", timeout=0.2), "DEADLINE_EXCEEDED", "."),
        (lambda client: client.close() or client.query("SELECT 1"), "CANCELLED", "closed"),
        (lambda _: connect(password="guess"), "UNAUTHENTICATED", "^wrong user or password$"),
        (lambda _: connect(token="forged"), "UNAUTHENTICATED", "token is not valid"),
        (lambda _: connect(tls_ca=None), "UNAVAILABLE", "."),
    ],
)
def test_errors(client, fail, code, message):
    with pytest.raises(roost.Error, match=message) as raised:
        fail(client)
    assert raised.value.code == code


def test_the_notebook(capsys):
    """Its cells are plain Python, so running them needs no Jupyter."""
    notebook, names = json.loads((Path(__file__).parents[1] / "tour.ipynb").read_text()), {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["result"].to_pandas()["mode"].tolist() == ["AIR", "RAIL"]
    assert capsys.readouterr().out == "not modified: True\nrows streamed: 100\n"
