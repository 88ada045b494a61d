package io.cassbridge.client;

import io.grpc.Status;
import java.io.IOException;
import java.util.Set;

/** A call that a bridge refused, or whose connection failed. */
public final class BridgeException extends IOException {
  private static final long serialVersionUID = 1;

  /** A bridge itself answers with none of these but the first. */
  private static final Set<Status.Code> BROKEN =
      Set.of(
          Status.Code.UNAVAILABLE,
          Status.Code.INTERNAL,
          Status.Code.CANCELLED,
          Status.Code.UNKNOWN);

  private final Status.Code code;

  BridgeException(String address, Status status) {
    super(
        String.format(
            "bridge %s: %s: %s%s",
            address,
            status.getCode(),
            status.getDescription(),
            status.getCause() == null ? "" : " (" + status.getCause().getMessage() + ")"),
        status.getCause());
    code = status.getCode();
  }

  /** Whether another bridge may do better. */
  boolean isPassing() {
    return BROKEN.contains(code);
  }

  public boolean isNotFound() {
    return code == Status.Code.NOT_FOUND;
  }
}
