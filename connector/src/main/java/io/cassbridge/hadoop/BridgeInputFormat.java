package io.cassbridge.hadoop;

import io.cassbridge.client.BridgeClient;
import io.cassbridge.client.Plan;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;

/**
 * Reads a Cassandra table through a bridge. The key is a row's number within its split.
 *
 * <p>A job sets {@value #TABLE}, and may set {@value #ADDRESS} and {@code cassbridge.<option>} for
 * any option of a Flight command, such as {@code cassbridge.columns}.
 */
public class BridgeInputFormat extends InputFormat<LongWritable, Row> {
  private static final String PREFIX = "cassbridge.";

  /** The bridge's host and port. The default is 127.0.0.1:9050. */
  public static final String ADDRESS = PREFIX + "address";

  /** The table to read, as keyspace.table. */
  public static final String TABLE = PREFIX + "table";

  /** Hadoop makes instances by reflection. */
  public BridgeInputFormat() {}

  @Override
  public List<InputSplit> getSplits(JobContext context) throws IOException {
    Configuration conf = context.getConfiguration();
    if (conf.getTrimmed(TABLE, "").isEmpty()) {
      throw new IOException("set " + TABLE + " to the table to read, as keyspace.table");
    }
    Map<String, String> options = new TreeMap<>(conf.getPropsWithPrefix(PREFIX));
    options.remove("address");
    Plan plan;
    try (BridgeClient client = new BridgeClient(address(conf))) {
      plan = client.plan(options);
    }
    if (context instanceof Job) {
      SnapshotReleaser.watch((Job) context, address(conf), plan.handle);
    }
    List<InputSplit> splits = new ArrayList<>();
    for (Plan.Split split : plan.splits) {
      splits.add(new BridgeSplit(split));
    }
    return splits;
  }

  @Override
  public RecordReader<LongWritable, Row> createRecordReader(
      InputSplit split, TaskAttemptContext context) {
    return new BridgeRecordReader();
  }

  static String address(Configuration conf) {
    return conf.getTrimmed(ADDRESS, "127.0.0.1");
  }
}
