"""Dumps a table with each part as a task of one job. Every worker needs the cassbridge binary.

spark-submit dump_in_parts.py 8 cassbridge dump --hosts 127.0.0.1 shop.orders hdfs://namenode:8020/orders
"""

import json
import subprocess
import sys
import uuid

from pyspark.sql import SparkSession


def main(parts: int, command: list[str]) -> None:
    job = str(uuid.uuid4())

    def write(part: int) -> int:
        flags = ["--json", "--job", job, "--part", f"{part}/{parts}"]
        return int(json.loads(subprocess.check_output(command + flags))["rows"])

    context = SparkSession.builder.getOrCreate().sparkContext
    print(context.parallelize(range(1, parts + 1), parts).map(write).sum(), "rows")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
