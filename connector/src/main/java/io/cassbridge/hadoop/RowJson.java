package io.cassbridge.hadoop;

import com.google.gson.stream.JsonWriter;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.Collection;
import java.util.Map;

/** Spells values as JSON. */
final class RowJson {
  private RowJson() {}

  static String json(Object value) {
    if (value instanceof Long || value instanceof Integer) {
      return value.toString();
    }
    StringWriter text = new StringWriter();
    try {
      write(new JsonWriter(text), value);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return text.toString();
  }

  /** Spells a value that is not null for a place where JSON needs a string. */
  static String text(Object value) {
    if (value instanceof Row || value instanceof Map || value instanceof Collection) {
      return json(value);
    } else if (value instanceof ByteBuffer) {
      return Base64.getEncoder().encodeToString(((ByteBuffer) value).array());
    } else if (value instanceof InetAddress) {
      return ((InetAddress) value).getHostAddress();
    } else if (value instanceof LocalTime) {
      return DateTimeFormatter.ISO_LOCAL_TIME.format((LocalTime) value);
    }
    return value.toString();
  }

  private static void write(JsonWriter out, Object value) throws IOException {
    if (value == null) {
      out.nullValue();
    } else if (value instanceof Row) {
      Row row = (Row) value;
      out.beginObject();
      for (int i = 0; i < row.size(); i++) {
        write(out.name(row.getColumnNames().get(i)), row.getObject(i));
      }
      out.endObject();
    } else if (value instanceof Map) {
      out.beginObject();
      for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
        write(out.name(text(entry.getKey())), entry.getValue());
      }
      out.endObject();
    } else if (value instanceof Collection) {
      out.beginArray();
      for (Object element : (Collection<?>) value) {
        write(out, element);
      }
      out.endArray();
    } else if (value instanceof Boolean || value instanceof Number && isFinite((Number) value)) {
      out.jsonValue(value.toString());
    } else {
      out.value(text(value));
    }
  }

  /** JSON has no number for NaN or an infinity. */
  private static boolean isFinite(Number number) {
    return !(number instanceof Float || number instanceof Double)
        || Double.isFinite(number.doubleValue());
  }
}
