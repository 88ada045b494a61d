"""Writes the same three rows into writers/ with each program that users have.

Run it in this folder, with duckdb, fastavro, pyarrow, pyspark 3.5 and Java 17.
"""

import datetime as dt
import decimal
import pathlib
import shutil
import tempfile
import uuid

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

OUT = pathlib.Path("writers")
ID = "550e8400-e29b-41d4-a716-446655440000"
FULL = {
    "k": 1,
    "id": ID,
    "name": 'é "a",b',
    "price": decimal.Decimal("-12.50"),
    "day": dt.date(2026, 1, 5),
    "at": dt.datetime(9999, 12, 31, 23, 59, 59, 999000, dt.UTC),
    "raw": b"\0\xff",
    "grid": [[1, 2], [], [3]],
    "counts": {"b": 2, "a": 1},
    "point": {"x": 1, "tags": ["t"]},
}
NULLS = dict.fromkeys(FULL) | {"k": 2}
EMPTY = NULLS | {
    "k": 3,
    "name": "",
    "raw": b"",
    "grid": [],
    "counts": {},
    "point": {"x": None, "tags": None},
}
ROWS = [FULL, NULLS, EMPTY]
SPARK_TYPES = """k int, id string, name string, price decimal(6,2), day date, at timestamp, raw binary,
    grid array<array<int>>, counts map<string,int>, point struct<x:int,tags:array<string>>"""


def arrow_rows() -> pa.Table:
    point = pa.struct([("x", pa.uint8()), ("tags", pa.large_list(pa.string()))])
    types = [
        pa.int64(),
        pa.string(),
        pa.dictionary(pa.int8(), pa.string()),
        pa.decimal256(50, 2),
        pa.date32(),
    ]
    types += [
        pa.timestamp("us", "UTC"),
        pa.binary(),
        pa.list_(pa.list_(pa.int16())),
        pa.map_(pa.string(), pa.uint64()),
        point,
    ]
    return pa.Table.from_pylist(ROWS, pa.schema(zip(FULL, types)))


def write_pyarrow() -> None:
    pq.write_table(
        arrow_rows(),
        OUT / "pyarrow.parquet",
        row_group_size=2,
        write_page_checksum=True,
        compression="none",
    )
    pq.write_table(
        arrow_rows(),
        OUT / "pyarrow-v2.parquet",
        data_page_version="2.0",
        compression="zstd",
        use_dictionary=False,
    )
    old = {
        "use_deprecated_int96_timestamps": True,
        "use_compliant_nested_type": False,
        "compression": "lz4",
    }
    pq.write_table(arrow_rows(), OUT / "pyarrow-int96.parquet", **old)


def write_duckdb() -> None:
    db = duckdb.connect()
    query = "SELECT * REPLACE (id::UUID AS id, price::DECIMAL(6,2) AS price) FROM source"
    db.register(
        "source", arrow_rows().set_column(3, "price", arrow_rows()["price"].cast(pa.string()))
    )
    for name, options in {
        "duckdb": "",
        "duckdb-v2": ", PARQUET_VERSION v2, COMPRESSION gzip",
    }.items():
        db.execute(f"COPY ({query}) TO '{OUT / name}.parquet' (FORMAT parquet{options})")


def write_avro() -> None:
    def record(name: str, /, **fields: object) -> dict[str, object]:
        return {
            "type": "record",
            "name": name,
            "fields": [{"name": n, "type": [t, "null"]} for n, t in fields.items()],
        }

    def array(items: object) -> dict[str, object]:
        return {"type": "array", "items": items}

    schema = record(
        "row",
        k="long",
        id={"type": "string", "logicalType": "uuid"},
        name="string",
        price={
            "type": "fixed",
            "name": "money",
            "size": 3,
            "logicalType": "decimal",
            "precision": 6,
            "scale": 2,
        },
        day={"type": "int", "logicalType": "date"},
        at={"type": "long", "logicalType": "timestamp-micros"},
        raw="bytes",
        grid=array(array("int")),
        counts={"type": "map", "values": "int"},
        point=record(
            "point", x="int", tags=array({"type": "enum", "name": "tag", "symbols": ["s", "t"]})
        ),
    )
    for codec in ("null", "deflate", "bzip2"):
        with open(OUT / f"fastavro-{codec}.avro", "wb") as file:
            fastavro.writer(
                file,
                schema,
                [FULL | {"id": uuid.UUID(ID)}, NULLS, EMPTY],
                codec=codec,
                sync_interval=1,
            )


def write_spark_and_hive(scratch: pathlib.Path) -> None:
    builder = SparkSession.builder.master("local[1]").enableHiveSupport()
    settings = {
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(scratch),
        "spark.driver.extraJavaOptions": f"-Duser.timezone=UTC -Dderby.system.home={scratch}",
        "spark.sql.hive.convertMetastoreParquet": "false",
    }
    spark = builder.config(map=settings).getOrCreate()
    rows = spark.createDataFrame([tuple(row.values()) for row in ROWS], SPARK_TYPES).coalesce(1)

    def keep(folder: str, name: str) -> None:
        shutil.copyfile(next((scratch / folder).glob("part-*")), OUT / name)

    rows.write.parquet(str(scratch / "new"))
    keep("new", "spark.snappy.parquet")
    for codec, extension in {
        "snappy": "snappy",
        "bzip2": "bz2",
        "gzip": "gz",
        "deflate": "deflate",
    }.items():
        rows.write.json(str(scratch / codec), compression=codec)
        keep(codec, f"spark.json.{extension}")
    rows.createTempView("source")
    for kind in ("parquet", "avro"):
        spark.sql(f"CREATE TABLE hive_{kind} ({SPARK_TYPES}) STORED AS {kind}")
        spark.sql(f"INSERT INTO hive_{kind} SELECT * FROM source")
        keep(f"hive_{kind}", f"hive-{kind}_000000_0")
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", "true")
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    rows.write.parquet(str(scratch / "old"))
    keep("old", "spark-legacy.parquet")
    spark.sql("SELECT 1 AS k, DATE '0001-01-01' AS day").write.parquet(str(scratch / "julian"))
    keep("julian", "../julian.parquet")


if __name__ == "__main__":
    write_pyarrow()
    write_duckdb()
    write_avro()
    with tempfile.TemporaryDirectory() as folder:
        write_spark_and_hive(pathlib.Path(folder))
