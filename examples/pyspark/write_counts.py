"""Counts the words in text files, into a table of (word text PRIMARY KEY, count bigint).

spark-submit --jars cassbridge-connector.jar write_counts.py 127.0.0.1:9050 INPUT shop.words
"""

import sys

from pyspark.sql import SparkSession, functions


def main(address: str, source: str, table: str) -> None:
    spark = SparkSession.builder.getOrCreate()
    words = spark.read.text(source).select(
        functions.explode(functions.split("value", r"\s+")).alias("word")
    )
    counts = words.where("word != ''").groupBy("word").count()
    counts.write.format("cassbridge").mode("append").save(address=address, table=table)


if __name__ == "__main__":
    main(*sys.argv[1:])
