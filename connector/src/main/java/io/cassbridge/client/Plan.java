package io.cassbridge.client;

import java.util.List;

/** A planned read. */
public final class Plan {
  public final List<Split> splits;

  /** What releases the plan's snapshot. */
  public final byte[] handle;

  Plan(List<Split> splits, byte[] handle) {
    this.splits = splits;
    this.handle = handle;
  }

  /** One task's work. */
  public static final class Split {
    public final byte[] ticket;

    /** The replicas that hold the split, the best place to run first. */
    public final String[] hosts;

    public final long bytes;

    public Split(byte[] ticket, String[] hosts, long bytes) {
      this.ticket = ticket;
      this.hosts = hosts;
      this.bytes = bytes;
    }
  }
}
