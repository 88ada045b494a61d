package io.cassbridge.hadoop;

import io.cassbridge.client.BridgeClient;
import java.io.IOException;
import java.util.Timer;
import java.util.TimerTask;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.util.ShutdownHookManager;

/**
 * Releases a job's snapshot when the job ends. Hadoop tells an input format nothing of that, so the
 * driver watches the job, and looks a last time as it exits. If it exits first, the snapshot stays
 * until its lease runs out.
 */
final class SnapshotReleaser implements Runnable {
  private static final Logger LOG = Logger.getLogger(SnapshotReleaser.class.getName());
  private static final long POLL_MILLIS = 5_000;

  private final Job job;
  private final String address;
  private final byte[] handle;
  private final Timer timer = new Timer("cassbridge-snapshot-releaser", true);
  private boolean released;

  private SnapshotReleaser(Job job, String address, byte[] handle) {
    this.job = job;
    this.address = address;
    this.handle = handle;
  }

  static void watch(Job job, String address, byte[] handle) {
    SnapshotReleaser releaser = new SnapshotReleaser(job, address, handle);
    // Asking after the job may need the file systems, so this runs before they close.
    ShutdownHookManager.get().addShutdownHook(releaser, FileSystem.SHUTDOWN_HOOK_PRIORITY + 1);
    TimerTask poll =
        new TimerTask() {
          @Override
          public void run() {
            releaser.run();
          }
        };
    releaser.timer.schedule(poll, POLL_MILLIS, POLL_MILLIS);
  }

  @Override
  public synchronized void run() {
    if (released || !hasEnded()) {
      return;
    }
    released = true;
    timer.cancel();
    try (BridgeClient client = new BridgeClient(address)) {
      client.release(handle);
    } catch (IOException e) {
      LOG.warning("the job's snapshot stays until its lease runs out: " + e.getMessage());
    }
    if (!ShutdownHookManager.get().isShutdownInProgress()) {
      ShutdownHookManager.get().removeShutdownHook(this);
    }
  }

  private boolean hasEnded() {
    try {
      return job.isComplete();
    } catch (IllegalStateException | IOException e) {
      LOG.log(Level.FINE, "the job is not submitted yet, or its state is unknown", e);
      return false;
    }
  }
}
