package io.cassbridge.client;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * The arrays that one stream's messages are read into. A batch is so large that the JVM would clear
 * fresh memory for each, outside the young generation.
 */
final class ArrayPool {
  /** A larger array was made for a giant row, and is not worth its memory afterwards. */
  private static final int MAX_KEPT_BYTES = 4 << 20;

  private final Queue<byte[]> spares = new ConcurrentLinkedQueue<>();

  /** Returns an array of at least this size, with any contents. */
  byte[] take(int size) {
    byte[] spare = spares.poll();
    if (spare != null && spare.length >= size) {
      return spare;
    }
    int slack = size < MAX_KEPT_BYTES ? size / 8 : 0; // Batches differ a little in size.
    return new byte[size + slack];
  }

  /** Takes back an array that nothing reads any more. */
  void give(byte[] array) {
    if (array.length <= MAX_KEPT_BYTES) {
      spares.add(array);
    }
  }
}
