package integration

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The rows avoid what the peers themselves lose: DSBulk a null frozen collection, and cqlsh an empty string.
const (
	peerColumns = `k int PRIMARY KEY, a ascii, b blob, ok boolean, d date, de decimal, f float, x double, du duration, i inet, t text, ti time,
		ts timestamp, u uuid, vi varint, l list<text>, s set<timestamp>, m map<int, blob>, fm frozen<map<frozen<list<int>>, text>>,
		tu tuple<int, text>, pair frozen<pair>, md map<date, time>, v vector<float, 2>`
	fullPeerRow = `(k, a, b, ok, d, de, f, x, du, i, t, ti, ts, u, vi, l, s, m, fm, tu, pair, md, v) VALUES (1, 'a,b\c', 0xff, true, '2026-01-05',
		1234567.50, 0.1, 1e-20, 1y2mo3d4h5m6s7ms8us9ns, '::1', 'say "hi" \n it''s
	é', '01:02:03.000004', '2026-01-05 00:00:00.487Z', 550e8400-e29b-41d4-a716-446655440000, -123456789012345678901234567890,
		['a"b', 'c\d', 'it''s, x', ''], {'2026-01-05 00:00:00Z', -1}, {1: 0xcafe, 2: 0x}, {[1, 2]: 'x'}, (1, 'y'), {"Left": 1, right: 'r'},
		{'2026-01-05': '01:02:00'}, [0.5, -2])`
	sparsePeerRow = `(k, t, ok, x, fm) VALUES (2, '\', false, NaN, {})`
)

func TestFilesOfDSBulkAndCqlsh(t *testing.T) {
	session := connect(t, env.Nodes[0])
	execute(t, session, createKeyspace("peers", 3), `CREATE TYPE peers.pair ("Left" int, right text)`,
		"CREATE TABLE peers.source ("+peerColumns+")", "CREATE TABLE peers.copy ("+peerColumns+")",
		"INSERT INTO peers.source "+fullPeerRow, "INSERT INTO peers.source "+sparsePeerRow)
	want, folder := contents(t, session, "peers.source"), t.TempDir()
	copied := func(what string) {
		t.Helper()
		equal(t, what, contents(t, session, "peers.copy"), want)
		execute(t, session, "DELETE FROM peers.copy WHERE k IN (1, 2)")
	}
	jars, err := env.Jars(t.Context(), "dsbulk")
	check(t, err)
	dsbulk := func(args ...string) {
		t.Helper()
		runProgram(t, env.JDK.Java, slices.Concat([]string{"-XX:TieredStopAtLevel=1", "-cp", jars + "/*", "com.datastax.oss.dsbulk.runner.DataStaxBulkLoader"},
			args, []string{"-h", env.Nodes[0].Address, "-k", "peers", "-cl", "ALL", "-logDir", filepath.Join(folder, "logs")})...).succeeds(t)
	}
	for connector, format := range map[string]string{"csv": "csv", "json": "jsonl"} {
		theirs, ours := filepath.Join(folder, "theirs-"+format), filepath.Join(folder, "ours-"+format)
		dsbulk("unload", "-t", "source", "-c", connector, "-url", theirs)
		load(t, theirs, "peers.copy")
		copied("DSBulk's " + connector)

		dumpSummary(t, "--format", format, "--dialect", "dsbulk", "peers.source", ours)
		dsbulk("load", "-t", "copy", "-c", connector, "-url", ours, "--connector."+connector+".fileNamePattern", "**/part-*")
		copied("our " + format)
	}

	exported := filepath.Join(folder, "cqlsh.csv")
	runProgram(t, filepath.Join(filepath.Dir(python), "cqlsh"), env.Nodes[0].Address, "--encoding", "utf-8", "-e", "COPY peers.source TO '"+exported+"'").succeeds(t)
	var names []string
	for _, column := range describe(t, "peers.source").Columns {
		names = append(names, column.Name)
	}
	load(t, "--columns", strings.Join(names, ","), exported, "peers.copy")
	copied("cqlsh's file")
}
