package io.cassbridge.hadoop;

import java.io.IOException;
import org.apache.hadoop.mapred.JobContext;
import org.apache.hadoop.mapred.OutputCommitter;
import org.apache.hadoop.mapred.TaskAttemptContext;
import org.apache.hadoop.mapreduce.JobStatus;

/** The committer that {@link BridgeOutputFormat} gives a job of the {@code mapred} API. */
public final class MapredCommitter extends OutputCommitter {
  private final BridgeCommitter committer = new BridgeCommitter();

  /** Hadoop makes instances by reflection. */
  public MapredCommitter() {}

  @Override
  public void setupJob(JobContext context) throws IOException {
    committer.setupJob(context);
  }

  @Override
  public void setupTask(TaskAttemptContext context) {}

  @Override
  public boolean needsTaskCommit(TaskAttemptContext context) throws IOException {
    return committer.needsTaskCommit(context);
  }

  @Override
  public void commitTask(TaskAttemptContext context) throws IOException {
    committer.commitTask(context);
  }

  @Override
  public void abortTask(TaskAttemptContext context) throws IOException {
    committer.abortTask(context);
  }

  @Override
  public void commitJob(JobContext context) throws IOException {
    committer.commitJob(context);
  }

  @Override
  public void abortJob(JobContext context, int state) throws IOException {
    committer.abortJob(context, JobStatus.State.FAILED);
  }
}
