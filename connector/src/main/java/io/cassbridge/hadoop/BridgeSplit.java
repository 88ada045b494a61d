package io.cassbridge.hadoop;

import io.cassbridge.client.Plan;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapreduce.InputSplit;

/** Some token ranges of a snapshot, located at the replicas that hold them. */
public final class BridgeSplit extends InputSplit implements Writable {
  private Plan.Split split;

  /** Hadoop makes instances by reflection. */
  public BridgeSplit() {}

  BridgeSplit(Plan.Split split) {
    this.split = split;
  }

  byte[] ticket() {
    return split.ticket;
  }

  @Override
  public long getLength() {
    return Math.max(1, split.bytes); // Spark drops splits of length zero, and this is an estimate.
  }

  @Override
  public String[] getLocations() {
    return split.hosts.clone();
  }

  @Override
  public void write(DataOutput out) throws IOException {
    RowCodec.writeBytes(out, split.ticket);
    WritableUtils.writeStringArray(out, split.hosts);
    out.writeLong(split.bytes);
  }

  @Override
  public void readFields(DataInput in) throws IOException {
    split =
        new Plan.Split(RowCodec.readBytes(in), WritableUtils.readStringArray(in), in.readLong());
  }

  @Override
  public String toString() {
    return split.bytes + " bytes on " + String.join(",", split.hosts);
  }
}
