package io.cassbridge.hadoop;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.FileOutputCommitter;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobContext;
import org.apache.hadoop.mapred.OutputCommitter;
import org.apache.hadoop.mapred.TaskAttemptContext;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.MRConfig;

/**
 * The committer that {@link BridgeOutputFormat} gives a job of the {@code mapred} API. To a job
 * with another output format it is Hadoop's default one.
 */
public final class MapredCommitter extends OutputCommitter {
  private final BridgeCommitter ours = new BridgeCommitter();
  private final FileOutputCommitter usual = new FileOutputCommitter();

  /** Hadoop makes instances by reflection. */
  public MapredCommitter() {}

  /**
   * In this API a format has no say in the committer. The local runner even takes it from the
   * caller's own settings, of which a format sees only a copy, so there it must be the default.
   */
  static void install(JobConf conf) {
    boolean isLocal = !MRConfig.YARN_FRAMEWORK_NAME.equals(conf.get(MRConfig.FRAMEWORK_NAME));
    if (isLocal && conf.get("mapred.output.committer.class") == null) {
      Configuration.addDefaultResource("cassbridge-local-runner.xml");
    }
    conf.setOutputCommitter(MapredCommitter.class);
  }

  private org.apache.hadoop.mapreduce.OutputCommitter of(
      org.apache.hadoop.mapreduce.JobContext context) {
    return Receipts.isLoad(context.getConfiguration()) ? ours : usual;
  }

  @Override
  public void setupJob(JobContext context) throws IOException {
    of(context).setupJob(context);
  }

  @Override
  public void setupTask(TaskAttemptContext context) throws IOException {
    of(context).setupTask(context);
  }

  @Override
  public boolean needsTaskCommit(TaskAttemptContext context) throws IOException {
    return of(context).needsTaskCommit(context);
  }

  @Override
  public void commitTask(TaskAttemptContext context) throws IOException {
    of(context).commitTask(context);
  }

  @Override
  public void abortTask(TaskAttemptContext context) throws IOException {
    of(context).abortTask(context);
  }

  @Override
  public void commitJob(JobContext context) throws IOException {
    of(context).commitJob(context);
  }

  @Override
  public void abortJob(JobContext context, int state) throws IOException {
    boolean killed = state == JobStatus.State.KILLED.getValue();
    of(context).abortJob(context, killed ? JobStatus.State.KILLED : JobStatus.State.FAILED);
  }
}
