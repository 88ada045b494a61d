package io.cassbridge.client;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.WireFormat;
import io.grpc.MethodDescriptor;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.flatbuf.Message;
import org.apache.arrow.flatbuf.Schema;
import org.apache.arrow.flight.impl.Flight;
import org.apache.arrow.flight.impl.FlightServiceGrpc;

/** Decodes what a bridge sends. */
final class Messages {
  /** An encapsulated Arrow message follows a marker and its length. */
  private static final int ENCAPSULATION_BYTES = 8;

  /** DoGet, with each FlightData as its fields by number. The generated class would copy them. */
  static final MethodDescriptor<Flight.Ticket, Map<Integer, ByteBuffer>> DO_GET =
      FlightServiceGrpc.getDoGetMethod().toBuilder(
              FlightServiceGrpc.getDoGetMethod().getRequestMarshaller(), new InPlace())
          .build();

  private Messages() {}

  static List<Field> schema(ByteString encapsulated) {
    ByteBuffer header = ByteBuffer.wrap(encapsulated.substring(ENCAPSULATION_BYTES).toByteArray());
    return Field.allOf((Schema) Message.getRootAsMessage(header).header(new Schema()));
  }

  private static final class InPlace
      implements MethodDescriptor.Marshaller<Map<Integer, ByteBuffer>> {
    @Override
    public InputStream stream(Map<Integer, ByteBuffer> fields) {
      throw new UnsupportedOperationException("only a bridge sends these");
    }

    @Override
    public Map<Integer, ByteBuffer> parse(InputStream stream) {
      try {
        byte[] message = new byte[stream.available()]; // It is all there, and not compressed.
        stream.readNBytes(message, 0, message.length);
        Map<Integer, ByteBuffer> fields = new HashMap<>();
        CodedInputStream in = CodedInputStream.newInstance(message);
        for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
          int length = in.readRawVarint32(); // Every field has one.
          ByteBuffer value = ByteBuffer.wrap(message, in.getTotalBytesRead(), length);
          fields.put(WireFormat.getTagFieldNumber(tag), value);
          in.skipRawBytes(length);
        }
        return fields;
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
