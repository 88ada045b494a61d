import io.cassbridge.hadoop.BridgeInputFormat;
import io.cassbridge.hadoop.BridgeOutputFormat;
import io.cassbridge.hadoop.Row;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.RecordWriter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Copies a table in three tasks. The first attempt of task 0 kills the bridge that it reads from.
 * Those of tasks 1 and 2 stage a row that must never show: one then fails, and the other hangs
 * until a speculative duplicate has taken its place.
 */
public final class Misbehave {
  private Misbehave() {}

  private static boolean isFirstAttempt(TaskAttemptContext context, int task) {
    return context.getTaskAttemptID().getTaskID().getId() == task
        && context.getTaskAttemptID().getId() == 0;
  }

  /** Passes rows on. */
  public static final class Copy extends Mapper<LongWritable, Row, LongWritable, Row> {
    @Override
    protected void map(LongWritable key, Row row, Context context)
        throws IOException, InterruptedException {
      if (key.get() == 0 && isFirstAttempt(context, 0)) {
        ProcessHandle.of(context.getConfiguration().getLong("victim", -1))
            .orElseThrow()
            .destroyForcibly();
      } else if (key.get() == 0 && context.getTaskAttemptID().getId() == 0) {
        context.write(key, new Row().set("k", -1).set("c", 0));
      } else if (key.get() == 100 && isFirstAttempt(context, 1)) {
        throw new IOException("on purpose");
      }
      context.write(key, row);
    }
  }

  /**
   * Stages its first row as a whole upload, and hangs. Hadoop would start no duplicate of a task
   * that hung after all its input, since that task would seem about to end.
   */
  public static final class Hanging extends BridgeOutputFormat<LongWritable> {
    @Override
    public RecordWriter<LongWritable, Row> getRecordWriter(TaskAttemptContext context)
        throws IOException {
      RecordWriter<LongWritable, Row> writer = super.getRecordWriter(context);
      return new RecordWriter<>() {
        @Override
        public void write(LongWritable key, Row row) throws IOException, InterruptedException {
          writer.write(key, row);
          if (isFirstAttempt(context, 2)) {
            writer.close(context);
            Thread.sleep(Long.MAX_VALUE);
          }
        }

        @Override
        public void close(TaskAttemptContext context) throws IOException, InterruptedException {
          writer.close(context);
        }
      };
    }
  }

  public static void main(String[] args) throws Exception {
    Configuration conf = new GenericOptionsParser(new Configuration(), args).getConfiguration();
    conf.setLong("mapreduce.job.speculative.retry-after-speculate", 1000);
    Job job = Job.getInstance(conf);
    job.setJarByClass(Misbehave.class);
    job.setInputFormatClass(BridgeInputFormat.class);
    job.setMapperClass(Copy.class);
    job.setNumReduceTasks(0);
    job.setOutputFormatClass(Hanging.class);
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
