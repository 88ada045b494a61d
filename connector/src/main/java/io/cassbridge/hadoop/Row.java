package io.cassbridge.hadoop;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableUtils;

/**
 * A row of a table, or the value of a user type, tuple or duration. It prints as JSON.
 *
 * <p>As in Cassandra's Java driver, a null reads as zero or false through a primitive getter, and
 * as empty through a collection's; {@link #isNull} tells them apart. A getter for another type than
 * the value's, or for a column that is not there, throws {@link IllegalArgumentException}.
 */
public final class Row implements Writable {
  private List<String> names;
  private Object[] values;

  /** Makes an empty row, to be filled by {@link #readFields}. */
  public Row() {
    this(List.of(), new Object[0]);
  }

  Row(List<String> names, Object[] values) {
    this.names = names;
    this.values = values;
  }

  public List<String> getColumnNames() {
    return names;
  }

  public int size() {
    return values.length;
  }

  public Object getObject(int index) {
    Object value = values[index];
    // Reading a buffer moves its position.
    return value instanceof ByteBuffer ? ((ByteBuffer) value).duplicate() : value;
  }

  /** Finds a column by its exact name, and failing that by the name's lower case. */
  public Object getObject(String name) {
    int index = names.indexOf(name);
    if (index < 0) {
      index = names.indexOf(name.toLowerCase(Locale.ROOT));
    }
    if (index < 0) {
      throw new IllegalArgumentException("no column " + name + " among " + names);
    }
    return getObject(index);
  }

  public boolean isNull(String name) {
    return getObject(name) == null;
  }

  /** Returns text as it is, and any other value as it is spelled in JSON, without quotes. */
  public String getString(String name) {
    Object value = getObject(name);
    return value == null ? null : RowJson.text(value);
  }

  public boolean getBoolean(String name) {
    return get(name, Boolean.class, false);
  }

  public byte getByte(String name) {
    return get(name, Byte.class, (byte) 0);
  }

  public short getShort(String name) {
    return get(name, Short.class, (short) 0);
  }

  public int getInt(String name) {
    return get(name, Integer.class, 0);
  }

  public long getLong(String name) {
    return get(name, Long.class, 0L);
  }

  public float getFloat(String name) {
    return get(name, Float.class, 0f);
  }

  public double getDouble(String name) {
    return get(name, Double.class, 0d);
  }

  public UUID getUuid(String name) {
    return get(name, UUID.class, null);
  }

  public InetAddress getInetAddress(String name) {
    return get(name, InetAddress.class, null);
  }

  public Instant getInstant(String name) {
    return get(name, Instant.class, null);
  }

  public LocalDate getLocalDate(String name) {
    return get(name, LocalDate.class, null);
  }

  public LocalTime getLocalTime(String name) {
    return get(name, LocalTime.class, null);
  }

  public BigDecimal getBigDecimal(String name) {
    return get(name, BigDecimal.class, null);
  }

  public BigInteger getBigInteger(String name) {
    return get(name, BigInteger.class, null);
  }

  public ByteBuffer getByteBuffer(String name) {
    return get(name, ByteBuffer.class, null);
  }

  /** Returns the value of a user type, tuple or duration. */
  public Row getRow(String name) {
    return get(name, Row.class, null);
  }

  /** Returns a list or a vector. */
  public <E> List<E> getList(String name, Class<E> elementClass) {
    return copy(name, get(name, List.class, List.of()), elementClass, new ArrayList<>());
  }

  public <E> Set<E> getSet(String name, Class<E> elementClass) {
    return copy(name, get(name, Set.class, Set.of()), elementClass, new LinkedHashSet<>());
  }

  public <K, V> Map<K, V> getMap(String name, Class<K> keyClass, Class<V> valueClass) {
    Map<?, ?> stored = get(name, Map.class, Map.of());
    Map<K, V> map = new LinkedHashMap<>();
    stored.forEach((k, v) -> map.put(cast(name, k, keyClass), cast(name, v, valueClass)));
    return map;
  }

  private <T> T get(String name, Class<T> type, T ifNull) {
    Object value = getObject(name);
    return value == null ? ifNull : cast(name, value, type);
  }

  private static <E, C extends Collection<E>> C copy(
      String name, Collection<?> stored, Class<E> elementClass, C into) {
    stored.forEach(element -> into.add(cast(name, element, elementClass)));
    return into;
  }

  private static <T> T cast(String name, Object value, Class<T> type) {
    if (value != null && !type.isInstance(value)) {
      throw new IllegalArgumentException(
          String.format(
              "column %s holds %s, not %s",
              name, value.getClass().getSimpleName(), type.getSimpleName()));
    }
    return type.cast(value instanceof ByteBuffer ? ((ByteBuffer) value).duplicate() : value);
  }

  @Override
  public void write(DataOutput out) throws IOException {
    WritableUtils.writeVInt(out, values.length);
    for (int i = 0; i < values.length; i++) {
      Text.writeString(out, names.get(i));
      RowCodec.write(out, values[i]);
    }
  }

  @Override
  public void readFields(DataInput in) throws IOException {
    values = new Object[WritableUtils.readVInt(in)];
    List<String> read = new ArrayList<>();
    for (int i = 0; i < values.length; i++) {
      read.add(Text.readString(in));
      values[i] = RowCodec.read(in);
    }
    names = Collections.unmodifiableList(read);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Row
        && names.equals(((Row) other).names)
        && Arrays.equals(values, ((Row) other).values);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(values);
  }

  @Override
  public String toString() {
    return RowJson.json(this);
  }
}
