import io.cassbridge.hadoop.BridgeOutputFormat;
import io.cassbridge.hadoop.Row;
import io.cassbridge.hadoop.TokenPartitioner;
import java.io.IOException;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Counts the words in text files, into a table of (word text PRIMARY KEY, count bigint). */
public final class LoadCounts extends Configured implements Tool {
  /** Makes a row of each word. */
  public static final class Rows extends Reducer<Text, IntWritable, NullWritable, Row> {
    @Override
    protected void reduce(Text word, Iterable<IntWritable> counts, Context context)
        throws IOException, InterruptedException {
      long total = 0;
      for (IntWritable count : counts) {
        total += count.get();
      }
      context.write(NullWritable.get(), new Row().set("word", word).set("count", total));
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    if (args.length != 2) {
      System.err.println(
          "usage: LoadCounts [-D cassbridge.address=HOST:PORT] INPUT KEYSPACE.TABLE");
      return 2;
    }
    Job job = Job.getInstance(getConf(), "count words into " + args[1]);
    job.getConfiguration().set("cassbridge.table", args[1]);
    job.setJarByClass(LoadCounts.class);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    job.setMapperClass(TokenCounterMapper.class);
    job.setMapOutputKeyClass(Text.class);
    job.setMapOutputValueClass(IntWritable.class);
    job.setPartitionerClass(TokenPartitioner.class);
    job.setReducerClass(Rows.class);
    job.setOutputFormatClass(BridgeOutputFormat.class);
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new LoadCounts(), args));
  }
}
