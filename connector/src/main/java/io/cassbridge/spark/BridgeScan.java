package io.cassbridge.spark;

import io.cassbridge.client.Bridges;
import io.cassbridge.client.Plan;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Statistics;
import org.apache.spark.sql.connector.read.SupportsReportStatistics;
import org.apache.spark.sql.types.StructType;

/**
 * A read, in the driver.
 *
 * <p>Spark plans a DataFrame's partitions once, and may run them in any number of jobs. A snapshot
 * is released when its job ends, so a later job takes a new one as its first task is sent out. It
 * is divided as the first was, since Spark may still hold what some partitions gave.
 */
final class BridgeScan implements SupportsReportStatistics, Batch {
  private final Bridges bridges;
  private final Map<String, Object> command;
  private final StructType schema;
  private Snapshots.Read read;

  BridgeScan(Bridges bridges, Map<String, Object> command, StructType schema) {
    this.bridges = bridges;
    this.command = command;
    this.schema = schema;
  }

  /** Returns a plan whose snapshot may be gone. */
  private synchronized Plan anyPlan() {
    try {
      if (read == null) {
        read = checked(Snapshots.active().planQuery(bridges, command));
      }
      return read.plan;
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  private synchronized Plan planForTask() throws IOException {
    if (!read.use()) {
      Map<String, Object> again = new TreeMap<>(command);
      again.put("splits", read.plan.ranges());
      read = checked(Snapshots.active().planJob(bridges, again));
    }
    return read.plan;
  }

  private Snapshots.Read checked(Snapshots.Read planned) throws IOException {
    if (!schema.isEmpty() && !SparkTypes.struct(planned.plan.fields).equals(schema)) {
      throw new IOException(
          "the columns of " + command.get("table") + " have changed; make the DataFrame again");
    }
    return planned;
  }

  @Override
  public StructType readSchema() {
    return schema;
  }

  @Override
  public String description() {
    String text = "cassbridge " + command;
    return text.length() <= 1000 ? text : text.substring(0, 1000) + "...";
  }

  @Override
  public ColumnarSupportMode columnarSupportMode() {
    return ColumnarSupportMode.SUPPORTED;
  }

  @Override
  public Statistics estimateStatistics() {
    long bytes = Math.max(1, anyPlan().bytes);
    return new Statistics() {
      @Override
      public OptionalLong sizeInBytes() {
        return OptionalLong.of(bytes);
      }

      @Override
      public OptionalLong numRows() {
        return OptionalLong.empty();
      }
    };
  }

  @Override
  public Batch toBatch() {
    return this;
  }

  @Override
  public InputPartition[] planInputPartitions() {
    Plan plan = anyPlan();
    return IntStream.range(0, plan.splits.size())
        .mapToObj(i -> new Partition(this, i, plan.splits.get(i)))
        .toArray(InputPartition[]::new);
  }

  @Override
  public PartitionReaderFactory createReaderFactory() {
    return new BridgeReader.Factory(schema.size());
  }

  /** One split. It learns its snapshot as it is serialized for a task. */
  static final class Partition implements InputPartition {
    private static final long serialVersionUID = 1;

    private final transient BridgeScan scan;
    private final int index;
    volatile Plan.Split split;

    Partition(BridgeScan scan, int index, Plan.Split split) {
      this.scan = scan;
      this.index = index;
      this.split = split;
    }

    @Override
    public String[] preferredLocations() {
      return split.hosts.clone();
    }

    private void writeObject(ObjectOutputStream out) throws IOException {
      if (scan != null) {
        split = scan.planForTask().splits.get(index);
      }
      out.defaultWriteObject();
    }
  }
}
