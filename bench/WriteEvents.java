import java.io.BufferedReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Date;
import java.util.UUID;
import org.apache.cassandra.io.sstable.CQLSSTableWriter;

/**
 * Turns the CSV of the events table into SSTables, as a user of CQLSSTableWriter would.
 *
 * <p>Arguments: file, folder, table name, CREATE TABLE.
 */
public final class WriteEvents {
  private WriteEvents() {}

  public static void main(String[] args) throws Exception {
    // As in Generate, this makes the writer choose the version that the nodes take.
    Class.forName("org.apache.cassandra.io.sstable.format.big.BigFormat$BigVersion");
    try (BufferedReader lines = Files.newBufferedReader(Path.of(args[0]));
        CQLSSTableWriter writer =
            CQLSSTableWriter.builder()
                .inDirectory(args[1])
                .forTable(args[3])
                .using(
                    "INSERT INTO " + args[2] + " (" + lines.readLine() + ") VALUES (?,?,?,?,?,?,?)")
                .build()) {
      for (String line; (line = lines.readLine()) != null; ) {
        // No value has a comma or a quote: device, ts, kind, ok, payload, seq, temp.
        String[] fields = line.split(",");
        writer.addRow(
            UUID.fromString(fields[0]),
            Date.from(Instant.parse(fields[1])),
            fields[2],
            fields[3].equals("1"),
            fields[4],
            Long.parseLong(fields[5]),
            Double.parseDouble(fields[6]));
      }
    }
    System.exit(0); // Cassandra's classes leave threads running.
  }
}
