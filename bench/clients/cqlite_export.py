"""Exports a table's SSTables to Parquet with cqlite."""

import importlib
import sys

DATA, SCHEMA, TABLE, OUT = sys.argv[1:]

if __name__ == "__main__":
    # Only the benchmark installs it, so the type checker cannot follow a plain import.
    cqlite = importlib.import_module("cqlite")
    cqlite.open(DATA, schema=SCHEMA).export_parquet(f"SELECT * FROM {TABLE}", OUT)
