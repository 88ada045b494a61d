package io.cassbridge.hadoop;

import java.io.IOException;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;

/** Imports the uploads of the attempts that Hadoop commits, and no others. */
final class BridgeCommitter extends OutputCommitter {
  private static Receipts receipts(JobContext context) throws IOException {
    return new Receipts(context.getConfiguration());
  }

  @Override
  public void setupJob(JobContext context) throws IOException {
    receipts(context).reset();
  }

  @Override
  public void setupTask(TaskAttemptContext context) {}

  @Override
  public boolean needsTaskCommit(TaskAttemptContext context) throws IOException {
    return receipts(context).has(context.getTaskAttemptID());
  }

  @Override
  public void commitTask(TaskAttemptContext context) throws IOException {
    receipts(context).commit(context.getTaskAttemptID());
  }

  @Override
  public void abortTask(TaskAttemptContext context) throws IOException {
    receipts(context).abort(context.getTaskAttemptID());
  }

  @Override
  public void commitJob(JobContext context) throws IOException {
    Receipts receipts = receipts(context);
    receipts.load.commit(receipts.ofCommittedTasks());
  }

  @Override
  public void abortJob(JobContext context, JobStatus.State state) throws IOException {
    receipts(context).load.abort();
  }
}
