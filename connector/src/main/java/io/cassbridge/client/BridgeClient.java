package io.cassbridge.client;

import com.google.gson.Gson;
import com.google.protobuf.ByteString;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.arrow.flight.impl.Flight;
import org.apache.arrow.flight.impl.FlightServiceGrpc;

/** A connection to one bridge. Internal to the connector. */
public final class BridgeClient implements Closeable {
  private static final int DEFAULT_PORT = 9050;
  private static final int FLOW_CONTROL_BYTES = 8 << 20;
  private static final Gson JSON = new Gson();

  private final String address;
  private final ManagedChannel channel;

  /** Takes {@code host}, {@code host:port} or {@code grpc://host:port}. */
  public BridgeClient(String location) {
    String target = location.trim().replaceFirst("^grpc(\\+tcp)?://", "");
    address = target.matches(".*:\\d+") ? target : target + ":" + DEFAULT_PORT;
    channel =
        NettyChannelBuilder.forTarget("dns:///" + address)
            .usePlaintext()
            .proxyDetector(unused -> null)
            .flowControlWindow(FLOW_CONTROL_BYTES)
            .maxInboundMessageSize(Integer.MAX_VALUE) // A batch is as large as its largest row.
            .build();
  }

  /** Takes a snapshot and divides it. The options are those of a Flight command. */
  public Plan plan(Map<String, String> options) throws IOException {
    Flight.FlightDescriptor descriptor =
        Flight.FlightDescriptor.newBuilder()
            .setType(Flight.FlightDescriptor.DescriptorType.CMD)
            .setCmd(ByteString.copyFromUtf8(JSON.toJson(options)))
            .build();
    Flight.FlightInfo info;
    try {
      info = stub().getFlightInfo(descriptor);
    } catch (StatusRuntimeException e) {
      throw explain(e);
    }
    List<Plan.Split> splits = new ArrayList<>();
    for (Flight.FlightEndpoint endpoint : info.getEndpointList()) {
      Placement placement =
          JSON.fromJson(endpoint.getAppMetadata().toStringUtf8(), Placement.class);
      byte[] ticket = endpoint.getTicket().getTicket().toByteArray();
      splits.add(new Plan.Split(ticket, placement.hosts, placement.bytes));
    }
    return new Plan(splits, info.getAppMetadata().toByteArray());
  }

  private static final class Placement {
    String[] hosts;
    long bytes;
  }

  /** Starts streaming a split. Closing the client ends the stream. */
  public BatchStream read(byte[] ticket) {
    Flight.Ticket request =
        Flight.Ticket.newBuilder().setTicket(ByteString.copyFrom(ticket)).build();
    return new BatchStream(this, stub().doGet(request));
  }

  /** Clears the snapshot of the plan with this handle. */
  public void release(byte[] handle) throws IOException {
    Flight.Action action =
        Flight.Action.newBuilder().setType("release").setBody(ByteString.copyFrom(handle)).build();
    try {
      stub().withDeadlineAfter(2, TimeUnit.MINUTES).doAction(action).forEachRemaining(r -> {});
    } catch (StatusRuntimeException e) {
      throw explain(e);
    }
  }

  private FlightServiceGrpc.FlightServiceBlockingStub stub() {
    return FlightServiceGrpc.newBlockingStub(channel);
  }

  IOException explain(StatusRuntimeException e) {
    String cause = e.getCause() == null ? "" : " (" + e.getCause().getMessage() + ")";
    return new IOException("bridge " + address + ": " + e.getMessage() + cause, e);
  }

  @Override
  public void close() {
    channel.shutdownNow();
  }
}
