"""Counts orders by status, and looks up one customer's.

spark-submit --jars cassbridge-connector.jar read_orders.py 127.0.0.1:9050
"""

import sys

from pyspark.sql import SparkSession


def main(address: str) -> None:
    spark = SparkSession.builder.getOrCreate()
    orders = spark.read.format("cassbridge").load(address=address, keyspace="shop", table="orders")
    orders.groupBy("status").count().orderBy("status").show()

    spark.conf.set("spark.sql.catalog.cass", "io.cassbridge.spark.BridgeCatalog")
    spark.conf.set("spark.sql.catalog.cass.address", address)
    spark.sql("SELECT id, status FROM cass.shop.orders WHERE customer = 7").show()


if __name__ == "__main__":
    main(sys.argv[1])
