package io.cassbridge.hadoop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.google.gson.JsonPrimitive;
import java.time.Instant;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class RowJsonTest {
  /** Returns text of every kind of character, with many that need an escape. */
  static String randomText(Random random) {
    StringBuilder text = new StringBuilder();
    for (int n = random.nextInt(12); n > 0; n--) {
      int[] ranges = {random.nextInt(128), 0x2020 + random.nextInt(16), random.nextInt(0x12000)};
      text.appendCodePoint(ranges[random.nextInt(ranges.length)]);
    }
    return text.toString();
  }

  @Test
  void spellsStringsAsGsonDoes() {
    Random random = new Random(1);
    for (int i = 0; i < 20_000; i++) {
      String text = randomText(random);
      assertEquals(new JsonPrimitive(text).toString(), RowJson.json(text));
    }
  }

  @Test
  void spellsInstantsAsJavaDoes() {
    Random random = new Random(2);
    for (int i = 0; i < 20_000; i++) {
      long seconds = random.nextLong() >> 24 + random.nextInt(8); // Up to 17,000 years from 1970.
      int[] nanos = {0, random.nextInt(1000) * 1_000_000, random.nextInt(1_000_000_000)};
      assertSpelledAsJavaDoes(Instant.ofEpochSecond(seconds, nanos[random.nextInt(nanos.length)]));
    }
    for (String edge : List.of("1000-01-01T00:00:00Z", "+10000-01-01T00:00:00Z")) {
      assertSpelledAsJavaDoes(Instant.parse(edge));
      assertSpelledAsJavaDoes(Instant.parse(edge).minusMillis(1));
    }
  }

  private static void assertSpelledAsJavaDoes(Instant instant) {
    assertEquals("\"" + instant + "\"", RowJson.json(instant));
  }
}
