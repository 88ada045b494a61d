"""Sums up orders with DuckDB, into a table of (status text PRIMARY KEY, orders bigint).

python duckdb_totals.py 127.0.0.1:9050
"""

import json
import sys

import duckdb
import pyarrow as pa
from pyarrow import flight


def count_orders(client: flight.FlightClient) -> pa.Table:
    command = {"table": "shop.orders", "columns": ["status"], "where": "status != 'new'"}
    info = client.get_flight_info(flight.FlightDescriptor.for_command(json.dumps(command)))
    try:
        batches = (
            chunk.data for endpoint in info.endpoints for chunk in client.do_get(endpoint.ticket)
        )
        orders = duckdb.from_arrow(pa.RecordBatchReader.from_batches(info.schema, batches))
        return pa.table(orders.aggregate("status, count(*) AS orders").order("status"))
    finally:
        list(client.do_action(flight.Action("release", info.app_metadata)))


def load(client: flight.FlightClient, rows: pa.Table) -> None:
    writer, reader = client.do_put(flight.FlightDescriptor.for_path("shop", "totals"), rows.schema)
    with writer:
        writer.write_table(rows, max_chunksize=10_000)
        writer.done_writing()
        receipt = reader.read()
    list(client.do_action(flight.Action("commit", receipt)))


if __name__ == "__main__":
    bridge = flight.connect(f"grpc://{sys.argv[1]}")
    totals = count_orders(bridge)
    load(bridge, totals)
    print(totals.to_pylist())
