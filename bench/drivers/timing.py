"""Runs some queries in turn through a driver, and prints each run's nanoseconds and rows.

Usage: timing.py adbc|pyarrow URI ROUNDS SQL...
"""

import os
import sys
import time
from collections.abc import Callable

from adbc_driver_flightsql import dbapi
from pyarrow import flight

USER, PASSWORD = os.environ["ROOST_USER"], os.environ["ROOST_PASSWORD"]


def adbc(uri: str) -> Callable[[str], int]:
    cursor = dbapi.connect(uri, db_kwargs={"username": USER, "password": PASSWORD}, autocommit=True).cursor()

    def run(sql: str) -> int:
        cursor.execute(sql)
        return int(cursor.fetch_arrow_table().num_rows)

    return run


def pyarrow(uri: str) -> Callable[[str], int]:
    client = flight.connect(uri)
    options = flight.FlightCallOptions(headers=[client.authenticate_basic_token(USER, PASSWORD)])

    def run(sql: str) -> int:
        info = client.get_flight_info(flight.FlightDescriptor.for_command(sql), options)
        return int(client.do_get(info.endpoints[0].ticket, options).read_all().num_rows)

    return run


def main() -> None:
    driver, uri, rounds, *queries = sys.argv[1:]
    run = {"adbc": adbc, "pyarrow": pyarrow}[driver](uri)
    for sql in queries * int(rounds):
        began = time.perf_counter_ns()
        rows = run(sql)
        print(time.perf_counter_ns() - began, rows)


if __name__ == "__main__":
    main()
