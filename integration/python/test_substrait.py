"""Plans from real producers, sent as bytes through Python's ADBC, give what their producer means."""

import os
from decimal import Decimal

import ibis
import pytest
from adbc_driver_flightsql import dbapi
from ibis import _
from producers import datafusion_on, datafusion_plan, ibis_plan, ibis_table

LAKE = os.environ["ROOST_LAKE"]

DATAFUSION = [
    "SELECT id, a / 2, -a, a % 3, f / 2, u + 1, m * m, m + 1, m / 4, m * 0.5, a & 5, a << 2, a ^ 2 FROM t",
    "SELECT id, d + INTERVAL '1' MONTH, d - INTERVAL '3' DAY, d - DATE '2024-01-01', ts + INTERVAL '1' HOUR FROM t",
    "SELECT id, extract(year FROM d), extract(dow FROM d), extract(doy FROM ts), extract(week FROM d),"
    " extract(millisecond FROM ts), extract(epoch FROM ts), date_trunc('month', ts) FROM t",
    "SELECT id, round(f, 1), round(m), trunc(f), ceil(f), abs(m), log(2, id + 1), power(f, 2), greatest(a, 1) FROM t",
    r"SELECT id, s LIKE '%\%', s NOT ILIKE 'A%', s ~ 'a', substr(s, 2), substr(s, -1, 3), trim(s), length(s),"
    " position('a' IN s), concat(s, a), upper(s), lpad(s, 5, '.'), regexp_replace(s, '.', '-'), initcap(s) FROM t",
    "SELECT id, s IS DISTINCT FROM 'ab', a IN (1, 2, 3, 4, NULL), a NOT BETWEEN 1 AND 2, coalesce(a, 9), nullif(a, 1),"
    " (a > 1) IS UNKNOWN, CASE a WHEN 1 THEN 'x' ELSE 'y' END, CASE WHEN a > 1 THEN m END FROM t",
    "SELECT id, try_cast(s AS INT), cast(f AS INT) AS i, cast(m AS BIGINT), cast(d AS VARCHAR), a::DOUBLE FROM t",
    "SELECT id, l[1], st.x, [1, a], named_struct('p', a), st, NULL, TIME '10:00:00', x'ab' FROM t",
    "SELECT u, avg(a), sum(m), sum(u), stddev(f), var_pop(a), median(f), count(*), count(DISTINCT a), min(s), max(ts),"
    " array_agg(a ORDER BY id), string_agg(s, ',' ORDER BY id), first_value(a ORDER BY id DESC),"
    " sum(a) FILTER (WHERE a > 1), bool_or(a > 2) FROM t GROUP BY u HAVING count(a) > 1",
    "SELECT a, s, u, grouping(s), sum(f), count(*) FROM t GROUP BY ROLLUP (a, s, u)",
    "SELECT a, s, sum(id) FROM t GROUP BY CUBE (a, s)",
    "SELECT id, rank() OVER (PARTITION BY s ORDER BY a), sum(a) OVER (ORDER BY id ROWS 2 PRECEDING), sum(m) OVER (),"
    " lag(a, 1, 0) OVER (ORDER BY d), ntile(3) OVER (ORDER BY id), count(*) OVER (ORDER BY a DESC) FROM t",
    "SELECT id, w FROM t FULL JOIN o ON a = k AND w > 1",
    "SELECT id, (SELECT min(w) FROM o) FROM t WHERE a IN (SELECT k FROM o) OR id = 7",
    "SELECT a FROM t UNION SELECT u FROM t ORDER BY 1 DESC LIMIT 4 OFFSET 1",
    "SELECT a FROM t EXCEPT SELECT k FROM o",
    "SELECT * FROM (VALUES (1, 'a'), (2, NULL)) AS v(x, y)",
    "SELECT a FROM t WHERE false",
    "SELECT avg(x) FROM (SELECT sum(m) AS x FROM t WHERE id < 4 GROUP BY id)",
    "SELECT id, regexp_replace(s, '(a)', '[$1${1}]'), regexp_replace(s, '[AB]', 'x', 'gi'), split_part(s, '', 1),"
    " split_part(s, '', 2), try_cast(cast(f AS VARCHAR) AS INT), cast(ts AS TIME) FROM t",
]
# DataFusion writes no outer reference, so these need its optimizer.
DATAFUSION_OPTIMIZED = [
    "SELECT id, (SELECT max(w) FROM o WHERE k = a) FROM t",
    "SELECT id FROM t WHERE id < 9 OR NOT EXISTS (SELECT 1 FROM o WHERE k = a)",
    "SELECT DISTINCT ON (a) a, id FROM t ORDER BY a, id",
]


def comparable(value):
    return float(f"{value:.12g}") if isinstance(value, float | Decimal) else value


def rows_of(table, ordered=False):
    rows = list(zip(*([comparable(v) for v in column.to_pylist()] for column in table.columns), strict=True))
    return rows if ordered else sorted(rows, key=lambda row: repr([float(v) if type(v) is int else v for v in row]))


def run(cursor, statement, parameters=None):
    cursor.execute(statement, parameters)
    return cursor.fetch_arrow_table()


@pytest.mark.parametrize(
    ("sql", "optimized"),
    [(sql, False) for sql in DATAFUSION] + [(sql, True) for sql in DATAFUSION + DATAFUSION_OPTIMIZED],
)
def test_datafusion(cursor, sql, optimized):
    context = datafusion_on(LAKE)
    frame = context.sql(sql)
    got, ordered = run(cursor, datafusion_plan(context, sql, optimized)), "LIMIT" in sql
    assert got.schema.names == frame.schema().names
    assert rows_of(got, ordered) == rows_of(frame.to_arrow_table(), ordered)


def test_parameters_and_schema(cursor):
    plan = datafusion_plan(datafusion_on(LAKE), "SELECT id, m FROM t WHERE id > $2 AND s = $1 ORDER BY id LIMIT 2")
    fields = [(field.name, str(field.type)) for field in cursor.adbc_execute_schema(plan)]
    assert fields == [("id", "int64"), ("m", "decimal128(15, 2)")]
    assert run(cursor, plan, ("ab", 5))["id"].to_pylist() == [8, 12]
    assert run(cursor, plan, ("éa_", 100))["id"].to_pylist() == [103, 107]
    with pytest.raises(dbapi.Error, match="2 parameters, but 1 values"):
        run(cursor, plan, ("ab",))


t, o = ibis_table(LAKE, "t"), ibis_table(LAKE, "o")
running = ibis.window(group_by="s", order_by="id", preceding=1, following=0)

IBIS = {
    "SELECT id, a / 2, m * (1 - m) * m + a, a % 2, -a FROM t": t.select(
        "id", q=_.a / 2, p=_.m * (1 - _.m) * _.m + _.a, r=_.a % 2, n=-_.a
    ),
    "SELECT id, s[1:2], length(s), upper(s), year(d), month(d), day(d), st.x FROM t": t.select(
        "id",
        b=_.s.substr(0, 2),
        n=_.s.length(),
        up=_.s.upper(),
        y=_.d.year(),
        mo=_.d.month(),
        da=_.d.day(),
        x=_.st.x,
    ),
    "SELECT s, avg(a), sum(m), count(*), stddev(f), var_pop(f), count(DISTINCT a) FROM t GROUP BY s": t.group_by(
        "s"
    ).agg(a=_.a.mean(), m=_.m.sum(), n=_.count(), sd=_.f.std(), v=_.f.var(how="pop"), nd=_.a.nunique()),
    "SELECT id, sum(a) OVER (PARTITION BY s ORDER BY id ROWS 1 PRECEDING) FROM t": t.select(
        "id", total=_.a.sum().over(running)
    ),
    "SELECT id, w FROM t LEFT JOIN o ON a = k WHERE id < 20": t.left_join(o, t.a == o.k)
    .filter(_.id < 20)
    .select("id", "w"),
    "SELECT id FROM t WHERE a > (SELECT avg(a) FROM t)": t.filter(t.a > t.a.mean()).select("id"),
    "SELECT a FROM t INTERSECT SELECT k FROM o": t.select("a").intersect(o.select(a=_.k)),
    "SELECT id FROM t LIMIT 0": t.select("id").limit(0),
}


@pytest.mark.parametrize("sql", IBIS)
def test_ibis(cursor, sql):
    got = run(cursor, ibis_plan(IBIS[sql]))
    assert got.schema.names == list(IBIS[sql].columns)
    assert rows_of(got) == rows_of(run(cursor, sql))
