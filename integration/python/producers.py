"""Makes Substrait plans with real producers.

Run as `producers.py datafusion|ibis LAKE FILE`, it reads the TPC-H queries from standard input as a JSON list, and
writes a line to FILE for each that the producer can express: its name, its SQL and its binary plan in base64.
"""

import base64
import json
import sys
from pathlib import Path

import ibis
import ibis_tpch
import pyarrow.dataset
from datafusion import SessionContext, substrait
from ibis_substrait.compiler.core import SubstraitCompiler


def datafusion_on(lake):
    context = SessionContext()
    for folder in Path(lake).iterdir():
        context.register_parquet(folder.name, str(folder))
    return context


def datafusion_plan(context, sql, optimized=True):
    frame = context.sql(sql)
    plan = frame.optimized_logical_plan() if optimized else frame.logical_plan()
    return substrait.Producer.to_substrait_plan(plan, context).encode()


def ibis_table(lake, name):
    """Describe a table without its unsigned columns, which ibis-substrait cannot write."""
    schema = ibis.Schema.from_pyarrow(pyarrow.dataset.dataset(Path(lake, name)).schema)
    return ibis.table({column: kind for column, kind in schema.items() if not kind.is_unsigned_integer()}, name=name)


def ibis_plan(expression):
    return SubstraitCompiler().compile(expression).SerializeToString()


def main(producer, lake, file):
    queries = json.load(sys.stdin)
    if producer == "datafusion":
        context = datafusion_on(lake)
        plans = {number: datafusion_plan(context, sql) for number, sql in enumerate(queries, 1)}
    else:
        expressions = ibis_tpch.queries(lambda name: ibis_table(lake, name))
        plans = {number: ibis_plan(expression) for number, expression in expressions.items()}
    with open(file, "w") as out:
        for number, plan in plans.items():
            line = {"name": f"tpch/q{number:02}", "sql": queries[number - 1], "binary": base64.b64encode(plan).decode()}
            print(json.dumps(line), file=out)


if __name__ == "__main__":
    main(*sys.argv[1:])
