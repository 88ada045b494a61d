package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var typesOnce sync.Once

// everyType returns the name of the table in testdata/types.cql.
func everyType(t *testing.T) string {
	t.Helper()
	typesOnce.Do(func() {
		text, err := os.ReadFile("testdata/types.cql")
		check(t, err)
		execute(t, connect(t, env.Nodes[0]), append([]string{createKeyspace("shop", 3)}, strings.Split(strings.TrimSuffix(string(text), ";\n"), ";")...)...)
	})
	return `shop."Types"`
}

func TestPyarrowAndDuckDBReadEveryType(t *testing.T) {
	plain, withStrings := filepath.Join(t.TempDir(), "out"), filepath.Join(t.TempDir(), "out")
	contains(t, cassbridge(t, "dump", everyType(t), plain).succeeds(t), "Wrote 2 rows", "Zero-length values written as null: 1")
	cassbridge(t, "dump", "--decimal", "string", "shop.Types", withStrings).succeeds(t)
	runProgram(t, python, "testdata/check_types.py", plain, withStrings, startBridge(t, "127.0.0.1", freePort(t))).succeeds(t)
	equal(t, "snapshots left", snapshots(t), nil)
}

func TestMapReduceGetsEveryTypeAndSplitLocations(t *testing.T) {
	rows, locations := printRows(t, "/types", "-Dcassbridge.table="+everyType(t))
	equal(t, "locations", slices.Compact(strings.Fields(locations)), []string{env.Hosts()})
	equal(t, "rows", rows, []string{
		`{"k":1,"as cii":"a\"b","bigint":-9223372036854775808,"blob":"AP8=","boolean":true,"date":"1969-12-31","decimal":1.50,` +
			`"double":-2.5,"duration":{"months":1,"days":2,"nanoseconds":3},"float":0.25,"inet":"2001:db8:0:0:0:0:0:1","list":["b","a"],` +
			`"map":{"x":[1,2],"y":[]},"set_":["00112233-4455-4677-8899-aabbccddeeff"],"smallint":-300,"text":"é日本",` +
			`"time":"01:02:03.000000004","timestamp":"2026-01-05T00:00:00.487Z","timeuuid":"00000000-0000-1000-8000-000000000001",` +
			`"tinyint":-7,"tuple":{"_1":1,"_2":null},"udt":{"city":"Oslo","zip":null},"varint":123456789012345678901234567890,"vector":[1.5,-2.0]}`,
		`{"k":2,"as cii":null,"bigint":null,"blob":"","boolean":null,"date":null,"decimal":null,"double":null,"duration":null,` +
			`"float":null,"inet":null,"list":null,"map":null,"set_":null,"smallint":null,"text":"","time":null,"timestamp":null,` +
			`"timeuuid":null,"tinyint":null,"tuple":null,"udt":null,"varint":null,"vector":null}`,
	})
}

func TestDemo(t *testing.T) {
	program := filepath.Join(t.TempDir(), "demo")
	runProgram(t, "go", "build", "-o", program, "../examples/demo").succeeds(t)
	scratch := t.TempDir()
	demo := command(t, program, "--rows", "4000")
	demo.Dir, demo.Env = root, append(demo.Env, "TMPDIR="+scratch)
	contains(t, outcomeOf(t, demo, demo.Run()).succeeds(t), "Wrote 4,000 rows", "_SUCCESS", "paid\t2000", "rows/s")
	if processes := runProgram(t, "ps", "-A", "-ww", "-o", "args=").succeeds(t); strings.Contains(processes, scratch) {
		t.Errorf("servers are still running:\n%s", processes)
	}
}
