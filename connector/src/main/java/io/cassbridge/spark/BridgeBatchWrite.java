package io.cassbridge.spark;

import io.cassbridge.client.Load;
import io.cassbridge.client.Upload;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.write.BatchWrite;
import org.apache.spark.sql.connector.write.DataWriter;
import org.apache.spark.sql.connector.write.DataWriterFactory;
import org.apache.spark.sql.connector.write.PhysicalWriteInfo;
import org.apache.spark.sql.connector.write.WriterCommitMessage;

/** A write as it runs. Each attempt stages an upload, and the driver commits one for each task. */
final class BridgeBatchWrite implements BatchWrite, DataWriterFactory {
  private static final long serialVersionUID = 1;

  private final Load load;
  private final RowEncoder.Layout layout;

  private static final class Receipt implements WriterCommitMessage {
    private static final long serialVersionUID = 1;

    /** Empty for a task that had no rows. */
    final String json;

    Receipt(String json) {
      this.json = json;
    }
  }

  BridgeBatchWrite(Load load, RowEncoder.Layout layout) {
    this.load = load;
    this.layout = layout;
  }

  @Override
  public DataWriterFactory createBatchWriterFactory(PhysicalWriteInfo info) {
    return this;
  }

  /**
   * Attempts do not get in each other's way. With a coordinator, one that failed while it finished
   * its upload would fail the job.
   */
  @Override
  public boolean useCommitCoordinator() {
    return false;
  }

  @Override
  public void commit(WriterCommitMessage[] messages) {
    List<String> receipts = new ArrayList<>();
    for (WriterCommitMessage message : messages) {
      receipts.add(((Receipt) message).json);
    }
    try {
      load.commit(receipts);
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  @Override
  public void abort(WriterCommitMessage[] messages) {
    load.abort();
  }

  @Override
  public DataWriter<InternalRow> createWriter(int partition, long task) {
    return new Writer();
  }

  private final class Writer implements DataWriter<InternalRow> {
    private final RowEncoder encoder = new RowEncoder(layout);
    private Upload upload;

    @Override
    public void write(InternalRow row) throws IOException {
      if (upload == null) {
        upload = load.upload(encoder.columns, TaskContext.get()::killTaskIfInterrupted);
      }
      encoder.append(row);
      upload.endRow();
    }

    @Override
    public WriterCommitMessage commit() throws IOException {
      return new Receipt(upload == null ? "" : upload.finish());
    }

    @Override
    public void abort() {
      close();
    }

    @Override
    public void close() {
      if (upload != null) {
        upload.close();
      }
    }
  }
}
