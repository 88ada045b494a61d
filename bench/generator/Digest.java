import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.Collection;
import java.util.Date;
import java.util.Map;
import java.util.StringJoiner;
import java.util.zip.CRC32;

/** The digest of a set of rows, as bench/digest.go defines it, for values in Java's classes. */
final class Digest {
  private long rows;
  private long sum;

  /** Adds a row, given the sum of the hashes of its values. */
  synchronized void add(long rowHash) {
    rows++;
    sum += rowHash * rowHash;
  }

  synchronized String toJson() {
    return "{\"rows\":" + rows + ",\"sum\":" + Long.toUnsignedString(sum) + "}";
  }

  /** A user type is given as the list of its fields. */
  static long hash(String column, Object value) {
    if (value == null) {
      return 0;
    }
    CRC32 crc = new CRC32();
    crc.update((column + "=" + spell(value)).getBytes(StandardCharsets.UTF_8));
    return crc.getValue();
  }

  private static String spell(Object value) {
    if (value instanceof Date) {
      return Long.toString(((Date) value).getTime());
    }
    if (value instanceof Instant) {
      return Long.toString(((Instant) value).toEpochMilli());
    }
    if (value instanceof Boolean) {
      return (Boolean) value ? "1" : "0";
    }
    if (value instanceof Double || value instanceof Float) {
      return Long.toString(Double.doubleToLongBits(((Number) value).doubleValue()));
    }
    if (value instanceof BigDecimal) {
      return ((BigDecimal) value).stripTrailingZeros().toPlainString();
    }
    if (value instanceof Collection) {
      StringJoiner parts = new StringJoiner(",");
      ((Collection<?>) value).forEach(element -> parts.add(spell(element)));
      return parts.toString();
    }
    if (value instanceof Map) {
      StringJoiner parts = new StringJoiner(",");
      ((Map<?, ?>) value).forEach((key, item) -> parts.add(spell(key)).add(spell(item)));
      return parts.toString();
    }
    return value.toString();
  }
}
