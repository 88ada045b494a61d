package io.cassbridge.hadoop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;

class BridgeConfigTest {
  private static Configuration conf(String... settings) {
    Configuration conf = new Configuration(false);
    for (String setting : settings) {
      conf.set(setting.split("=")[0], setting.split("=", 2)[1]);
    }
    return conf;
  }

  @Test
  void eachSideTakesItsOwnOptions() throws IOException {
    Configuration conf =
        conf("cassbridge.table=a.b", "cassbridge.split_size=1MB", "cassbridge.ttl=5");
    BridgeConfig.setAddresses(conf, "one", "grpc://two:1");
    BridgeConfig.setInputColumns(conf, "k", "A\"b");
    BridgeConfig.setOutputTable(conf, "c", "D");
    assertEquals(
        Map.of(
            "table", "a.b",
            "split-size", "1MB",
            "columns", "\"k\",\"A\"\"b\"",
            "decimal", "string"),
        BridgeConfig.read(conf).command());
    assertEquals(Map.of("table", "\"c\".\"D\"", "ttl", "5"), BridgeConfig.write(conf).command());
    assertEquals("one:9050,two:1", BridgeConfig.write(conf).bridges().toString());
  }

  @Test
  void oneColumnsDecimalLeavesTheOthersTheirScale() throws IOException {
    Configuration conf = conf("cassbridge.table=a.b", "cassbridge.decimal=total=18,2");
    assertEquals("string total=18,2", BridgeConfig.read(conf).get("decimal"));
  }

  @Test
  void oldKeysCount() throws IOException {
    Configuration conf =
        conf(
            "cassandra.input.keyspace=a",
            "cassandra.input.columnfamily=B",
            "cassandra.input.cql=SELECT * FROM \"B\"",
            "cassandra.input.keyRange=5,-5",
            "cassandra.input.split.size_mb=64",
            "cassandra.consistencylevel.read=ONE",
            "cassandra.input.native.port=9042",
            "cassandra.input.widerows=false",
            "cassandra.input.split.size=65536");
    assertEquals(
        Map.of(
            "table",
            "\"a\".\"B\"",
            "select",
            "SELECT * FROM \"B\"",
            "token-range",
            "5,-5",
            "split-size",
            "64MiB",
            "consistency",
            "ONE",
            "decimal",
            "string"),
        BridgeConfig.read(conf).command());
  }

  @Test
  void whatCouldChangeTheRowsIsRefused() {
    Map.of(
            "cassandra.input.predicate=00", "cannot honour",
            "cassandra.input.keyspace=a", "set both",
            "cassandra.consistencylevel.read=ONE", "cassbridge.consistency gives ALL",
            "cassbridge.wehre=k = 1", "unknown option cassbridge.wehre",
            "cassbridge.input.ttl=1", "unknown option cassbridge.input.ttl",
            "cassbridge.input_where=k = 1", "with a dot")
        .forEach(
            (setting, cause) -> {
              Configuration conf =
                  conf("cassbridge.table=a.b", "cassbridge.consistency=ALL", setting);
              String message =
                  assertThrows(IOException.class, () -> BridgeConfig.read(conf)).getMessage();
              assertTrue(message.contains(cause), message);
            });
  }
}
