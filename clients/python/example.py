"""Run one query on Roost with ADBC: python example.py grpc://127.0.0.1:8815 "SELECT 1".

Needs: pip install adbc-driver-flightsql pyarrow
"""

import os
import sys

import pyarrow
from adbc_driver_flightsql import dbapi


def query(uri: str, sql: str) -> pyarrow.Table:
    """Return the whole result, which ADBC pulls from all its workers at once."""
    login = {}
    if password := os.environ.get("ROOST_PASSWORD"):
        login = {"username": os.environ.get("ROOST_USER", "admin"), "password": password}
    with dbapi.connect(uri, db_kwargs=login, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetch_arrow_table()


if __name__ == "__main__":
    print(query(sys.argv[1], sys.argv[2]))
