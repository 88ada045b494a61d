import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Date;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.UUID;
import org.apache.cassandra.db.marshal.UUIDType;
import org.apache.cassandra.dht.Murmur3Partitioner;
import org.apache.cassandra.io.sstable.CQLSSTableWriter;

/**
 * Writes a benchmark table as six SSTables that all span the ring: four that take turns at the
 * rows, one that overwrites 5% of them and one that deletes 1%. Prints the number of live rows.
 *
 * <p>Arguments: folder, table name, CREATE TABLE, columns, rows, rows per partition.
 */
public final class Generate {
  private static final int BASE_FILES = 4;
  private static final int OVERWRITES = BASE_FILES;
  private static final int DELETES = BASE_FILES + 1;
  private static final long START_MILLIS = 1_767_225_600_000L;
  private static final String[] KINDS = {"boot", "reading", "alert", "heartbeat", "config", "idle"};
  private static final String[] WORDS = words();

  private Generate() {}

  private static final class Device {
    final UUID id;
    final long token;

    Device(UUID id) {
      this.id = id;
      this.token = Murmur3Partitioner.instance.getToken(UUIDType.instance.decompose(id)).token;
    }
  }

  public static void main(String[] args) throws Exception {
    // Loaded before the writer is, this class settles on nb, which a node with default settings
    // writes too. Such a node passes over the writer's own choice, oa.
    Class.forName("org.apache.cassandra.io.sstable.format.big.BigFormat$BigVersion");
    String table = args[1];
    String[] columns = args[3].split(",");
    int perPartition = Integer.parseInt(args[5]);
    Device[] devices = devices((int) (Long.parseLong(args[4]) / perPartition));
    String insert =
        String.format(
            "INSERT INTO %s (%s) VALUES (?%s) USING TIMESTAMP ?",
            table, args[3], ",?".repeat(columns.length - 1));
    String delete =
        String.format(
            "DELETE FROM %s USING TIMESTAMP ? WHERE device = ?%s",
            table, perPartition > 1 ? " AND ts = ?" : "");
    long live = (long) devices.length * perPartition;
    for (int file = 0; file <= DELETES; file++) {
      try (CQLSSTableWriter writer =
          CQLSSTableWriter.builder()
              .inDirectory(args[0])
              .forTable(args[2])
              .using(file == DELETES ? delete : insert)
              .sorted()
              .build()) {
        long seq = 0;
        for (Device device : devices) {
          for (int row = 0; row < perPartition; row++, seq++) {
            if (!holds(file, seq)) {
              continue;
            }
            Date ts = new Date(START_MILLIS + (device.token & 0xfffffff) + row * 60_000L);
            long written = ts.getTime() * 1000 + Math.max(0, file - BASE_FILES + 1) * 1_000_000L;
            if (file == DELETES) {
              writer.addRow(
                  List.<Object>of(written, device.id, ts).subList(0, perPartition > 1 ? 3 : 2));
              live--;
              continue;
            }
            SplittableRandom random = new SplittableRandom(seq * 8 + file);
            List<Object> values = new ArrayList<>();
            for (String column : columns) {
              values.add(value(column, device.id, ts, seq, random));
            }
            values.add(written);
            writer.addRow(values);
          }
        }
      }
    }
    System.out.println("live rows: " + live);
    System.exit(0); // Cassandra's classes leave threads running.
  }

  private static boolean holds(int file, long seq) {
    if (file < BASE_FILES) {
      return seq % BASE_FILES == file;
    }
    int percentile = new SplittableRandom(~seq).nextInt(100);
    return file == OVERWRITES ? percentile < 5 : percentile == 99;
  }

  private static Object value(
      String column, UUID device, Date ts, long seq, SplittableRandom random) {
    switch (column) {
      case "device":
        return device;
      case "ts":
        return ts;
      case "kind":
        return KINDS[random.nextInt(KINDS.length)];
      case "seq":
        return seq;
      case "temp":
        return random.nextInt(-20_000, 45_000) / 1000.0;
      case "ok":
        return random.nextInt(10) > 0;
      case "payload":
        StringBuilder payload = new StringBuilder(word(random));
        while (payload.length() < 82) {
          payload.append(' ').append(word(random));
        }
        return payload.toString();
      case "tags":
        Set<String> tags = new HashSet<>();
        for (int n = random.nextInt(1, 6); n > 0; n--) {
          tags.add(word(random));
        }
        return tags;
      case "readings":
        return Arrays.asList(
            random.ints(random.nextInt(1, 8), 0, 100_000).boxed().toArray(Integer[]::new));
      case "labels":
        Map<String, String> labels = new HashMap<>();
        for (int n = random.nextInt(1, 5); n > 0; n--) {
          labels.put(WORDS[random.nextInt(20)], word(random));
        }
        return labels;
      default:
        throw new IllegalArgumentException("no values for column " + column);
    }
  }

  private static Device[] devices(int count) {
    SplittableRandom random = new SplittableRandom(1);
    Device[] devices = new Device[count];
    for (int i = 0; i < count; i++) {
      long version4 = random.nextLong() & ~0xf000L | 0x4000L;
      devices[i] = new Device(new UUID(version4, random.nextLong() >>> 2 | Long.MIN_VALUE));
    }
    Arrays.sort(devices, Comparator.comparingLong(device -> device.token));
    return devices;
  }

  private static String word(SplittableRandom random) {
    return WORDS[random.nextInt(WORDS.length)];
  }

  private static String[] words() {
    SplittableRandom random = new SplittableRandom(2);
    String[] words = new String[5000];
    for (int i = 0; i < words.length; i++) {
      int[] letters = random.ints(random.nextInt(3, 10), 'a', 'z' + 1).toArray();
      words[i] = new String(letters, 0, letters.length);
    }
    return words;
  }
}
