package io.cassbridge.hadoop;

import io.cassbridge.client.BatchStream;
import io.cassbridge.client.BridgeClient;
import io.cassbridge.client.Column;
import java.io.IOException;
import java.util.List;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;

final class BridgeRecordReader extends RecordReader<LongWritable, Row> {
  private final LongWritable key = new LongWritable();
  private BridgeClient client;
  private BatchStream stream;
  private List<Column> batch;
  private List<String> names;
  private int nextInBatch;
  private long rows;
  private Row value;

  @Override
  public void initialize(InputSplit split, TaskAttemptContext context) {
    client = new BridgeClient(BridgeInputFormat.address(context.getConfiguration()));
    stream = client.read(((BridgeSplit) split).ticket());
  }

  @Override
  public boolean nextKeyValue() throws IOException {
    while (batch == null || nextInBatch == batch.get(0).length) {
      batch = stream.next();
      if (batch == null) {
        return false;
      }
      names = Values.names(batch);
      nextInBatch = 0;
    }
    key.set(rows++);
    value = Values.row(names, batch, nextInBatch++);
    return true;
  }

  @Override
  public LongWritable getCurrentKey() {
    return key;
  }

  @Override
  public Row getCurrentValue() {
    return value;
  }

  @Override
  public float getProgress() {
    return stream == null ? 0 : stream.progress();
  }

  @Override
  public void close() {
    if (client != null) {
      client.close();
    }
  }
}
