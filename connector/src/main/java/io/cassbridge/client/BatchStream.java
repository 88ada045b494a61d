package io.cassbridge.client;

import com.google.gson.JsonParser;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.arrow.flatbuf.Message;
import org.apache.arrow.flatbuf.MessageHeader;
import org.apache.arrow.flatbuf.RecordBatch;
import org.apache.arrow.flatbuf.Schema;
import org.apache.arrow.flight.impl.Flight;

/** The record batches of one split. */
public final class BatchStream {
  private final BridgeClient client;
  private final Iterator<Flight.FlightData> messages;
  private final List<Field> fields = new ArrayList<>();
  private float progress;

  BatchStream(BridgeClient client, Iterator<Flight.FlightData> messages) {
    this.client = client;
    this.messages = messages;
  }

  /** Returns the next batch's columns, or null after the last. A broken stream throws. */
  public List<Column> next() throws IOException {
    try {
      while (messages.hasNext()) {
        Flight.FlightData data = messages.next();
        Message message =
            Message.getRootAsMessage(ByteBuffer.wrap(data.getDataHeader().toByteArray()));
        if (message.headerType() == MessageHeader.Schema) {
          Schema schema = (Schema) message.header(new Schema());
          for (int i = 0; i < schema.fieldsLength(); i++) {
            fields.add(new Field(schema.fields(i)));
          }
          continue;
        }
        if (message.headerType() != MessageHeader.RecordBatch) {
          throw new IOException("unexpected Arrow message of type " + message.headerType());
        }
        String metadata = data.getAppMetadata().toStringUtf8();
        progress = JsonParser.parseString(metadata).getAsJsonObject().get("done").getAsFloat();
        RecordBatch batch = (RecordBatch) message.header(new RecordBatch());
        return Column.readAll(fields, batch, data.getDataBody().toByteArray());
      }
    } catch (StatusRuntimeException e) {
      throw client.explain(e);
    }
    progress = 1;
    return null;
  }

  /** The part of the split that was received, from 0 to 1. */
  public float progress() {
    return progress;
  }
}
