package io.cassbridge.hadoop;

import io.cassbridge.client.Column;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Date;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.hadoop.io.Text;

/** Turns Arrow's values and users' into the Java classes that Cassandra's driver uses. */
final class Values {
  private Values() {}

  static List<String> names(List<Column> columns) {
    return columns.stream().map(c -> c.field.name).collect(Collectors.toUnmodifiableList());
  }

  static Row row(List<String> names, List<Column> columns, int row) {
    Object[] values = new Object[columns.size()];
    for (int i = 0; i < values.length; i++) {
      values[i] = get(columns.get(i), row);
    }
    return new Row(names, values);
  }

  /** Brings a user's value to the classes that a row holds, and copies what could change. */
  static Object canonical(Object value) {
    if (value instanceof byte[]) {
      return ByteBuffer.wrap(((byte[]) value).clone());
    } else if (value instanceof ByteBuffer) {
      ByteBuffer given = ((ByteBuffer) value).duplicate();
      return ByteBuffer.allocate(given.remaining()).put(given).flip();
    } else if (value instanceof java.sql.Date) {
      return ((java.sql.Date) value).toLocalDate();
    } else if (value instanceof Date) {
      return Instant.ofEpochMilli(((Date) value).getTime());
    } else if (value instanceof Instant) {
      return ((Instant) value).truncatedTo(ChronoUnit.MILLIS); // As the driver does.
    } else if (value instanceof Text || value instanceof CharSequence) {
      return value.toString();
    }
    Object copy = mapParts(value, Values::canonical);
    RowCodec.check(copy);
    return copy;
  }

  /** Copies a collection or a map with each part changed, and returns anything else as it is. */
  static Object mapParts(Object value, UnaryOperator<Object> change) {
    if (value instanceof Map) {
      Map<Object, Object> copy = new LinkedHashMap<>();
      ((Map<?, ?>) value).forEach((k, v) -> copy.put(change.apply(k), change.apply(v)));
      return copy;
    } else if (value instanceof Collection) {
      Collection<Object> copy = value instanceof Set ? new LinkedHashSet<>() : new ArrayList<>();
      ((Collection<?>) value).forEach(element -> copy.add(change.apply(element)));
      return copy;
    }
    return value;
  }

  private static Object get(Column column, int row) {
    if (column.isNull(row)) {
      return null;
    }
    String kind = column.field.cqlKind;
    switch (column.field.layout) {
      case BOOLEAN:
        return column.getBoolean(row);
      case INT8:
        return column.getByte(row);
      case INT16:
        return column.getShort(row);
      case INT32:
        return kind.equals("date") ? LocalDate.ofEpochDay(column.getInt(row)) : column.getInt(row);
      case INT64:
        return fromLong(kind, column.getLong(row));
      case FLOAT:
        return column.getFloat(row);
      case DOUBLE:
        return column.getDouble(row);
      case DECIMAL:
        BigDecimal decimal = column.getDecimal(row);
        return kind.equals("varint") ? decimal.toBigIntegerExact() : decimal;
      case STRING:
        return fromString(kind, column.getString(row));
      case BINARY:
        return ByteBuffer.wrap(column.getBytes(row));
      case LIST:
        return elements(
            column, row, kind.equals("set") ? new LinkedHashSet<>() : new ArrayList<>());
      case MAP:
        return entries(column, row);
      default:
        return row(names(column.children), column.children, row);
    }
  }

  private static Object fromLong(String kind, long value) {
    switch (kind) {
      case "timestamp":
        return Instant.ofEpochMilli(value);
      case "time":
        return LocalTime.ofNanoOfDay(value);
      default:
        return value;
    }
  }

  private static Object fromString(String kind, String text) {
    switch (kind) {
      case "uuid":
      case "timeuuid":
        return UUID.fromString(text);
      case "decimal":
        return new BigDecimal(text);
      case "varint":
        return new BigInteger(text);
      case "inet":
        try {
          return InetAddress.getByName(text); // A literal address is not looked up.
        } catch (UnknownHostException e) {
          throw new IllegalArgumentException("no address: " + text, e);
        }
      default:
        return text;
    }
  }

  private static Collection<Object> elements(Column column, int row, Collection<Object> into) {
    for (int i = column.offset(row); i < column.offset(row + 1); i++) {
      into.add(get(column.children.get(0), i));
    }
    return into;
  }

  private static Map<Object, Object> entries(Column column, int row) {
    List<Column> keyAndValue = column.children.get(0).children;
    Map<Object, Object> map = new LinkedHashMap<>();
    for (int i = column.offset(row); i < column.offset(row + 1); i++) {
      map.put(get(keyAndValue.get(0), i), get(keyAndValue.get(1), i));
    }
    return map;
  }
}
