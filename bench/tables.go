package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cassbridge/testenv"
)

//go:embed Generate.java
var generatorSource []byte

// table is one shape of data.
type table struct {
	name, columns, key string
	rowsPerPartition   int
	// divisor scales the row count down for a table whose rows have many cells.
	divisor int
}

const eventColumns = "device uuid, ts timestamp, kind text, seq bigint, temp double, ok boolean, payload text"

var tables = []table{
	{"events", eventColumns, "device, ts", 100, 1},
	{"singles", eventColumns, "device", 1, 1},
	{"collections", "device uuid, ts timestamp, seq bigint, tags set<text>, readings list<int>, labels map<text,text>", "device, ts", 100, 2},
}

func (t table) qualified() string { return "bench." + t.name }

// lastShare is a filter for that part of the ring.
func lastShare(share float64) string {
	return "token(device) > " + strconv.FormatInt(int64(math.MaxInt64*(1-2*share)), 10)
}

func (t table) create() string {
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", t.qualified(), t.columns, t.key)
}

// columnTypes maps each column to its type.
func (t table) columnTypes() (names []string, types map[string]string) {
	types = map[string]string{}
	for column := range strings.SplitSeq(t.columns, ", ") {
		name, typeName, _ := strings.Cut(column, " ")
		names, types[name] = append(names, name), typeName
	}
	return names, types
}

// fill gives every node the table's SSTables, and returns the number of live rows.
func (t table) fill(ctx context.Context, env *testenv.Env, rows int) (live int64, err error) {
	dir, live, err := t.generate(ctx, env, rows/t.divisor)
	if err != nil {
		return 0, fmt.Errorf("generate %s: %w", t.name, err)
	}
	if err := execute(ctx, env,
		createKeyspace,
		t.create()+" WITH compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false}", // The SSTables must stay apart.
	); err != nil {
		return 0, err
	}
	for _, node := range env.Nodes {
		if _, err := node.Nodetool(ctx, "import", "--copy-data", "--quick", "bench", t.name, dir); err != nil {
			return 0, err
		}
	}
	return live, nil
}

// generate writes the SSTables into the cache folder, unless an earlier run did.
func (t table) generate(ctx context.Context, env *testenv.Env, rows int) (dir string, live int64, err error) {
	cache, err := testenv.CacheDir()
	if err != nil {
		return "", 0, err
	}
	digest := sha256.Sum256(fmt.Append(slices.Clone(generatorSource), t))
	dir = filepath.Join(cache, "bench", fmt.Sprintf("%s-%d-%x", t.name, rows, digest[:4]))
	report := dir + ".txt"
	dir = filepath.Join(dir, "bench", t.name) // An import passes over a folder that is not named for its table.
	out, err := os.ReadFile(report)
	if errors.Is(err, os.ErrNotExist) {
		if out, err = t.runGenerator(ctx, env, rows, dir); err == nil {
			err = os.WriteFile(report, out, 0o644)
		}
	}
	if err != nil {
		return "", 0, err
	}
	count := regexp.MustCompile(`live rows: (\d+)`).FindSubmatch(out)
	if count == nil {
		return "", 0, fmt.Errorf("%s has no row count", report)
	}
	live, err = strconv.ParseInt(string(count[1]), 10, 64)
	return dir, live, err
}

func (t table) runGenerator(ctx context.Context, env *testenv.Env, rows int, dir string) ([]byte, error) {
	fmt.Fprintf(os.Stderr, "generating %d rows of %s into %s\n", rows, t.name, dir)
	jars, err := env.Jars(ctx, "cassandra")
	if err != nil {
		return nil, err
	}
	source := filepath.Join(env.Dir, "Generate.java")
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755), os.WriteFile(source, generatorSource, 0o644)); err != nil {
		return nil, err
	}
	if err := env.JDK.Compile(ctx, jars+"/*", env.Dir, source); err != nil {
		return nil, err
	}
	names, _ := t.columnTypes()
	out, err := exec.CommandContext(ctx, env.JDK.Java, append(testenv.CassandraJVMFlags(),
		"-Xmx3g", "-XX:+UseParallelGC", "-cp", env.Dir+":"+jars+"/*", "Generate",
		dir, t.qualified(), t.create(), strings.Join(names, ","), strconv.Itoa(rows), strconv.Itoa(t.rowsPerPartition))...).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, out[max(0, len(out)-2000):])
	}
	return out, nil
}

const createKeyspace = "CREATE KEYSPACE IF NOT EXISTS bench WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}"

func execute(ctx context.Context, env *testenv.Env, statements ...string) error {
	session, err := env.Nodes[0].Session()
	if err != nil {
		return err
	}
	defer session.Close()
	for _, statement := range statements {
		if err := session.Query(statement).ExecContext(ctx); err != nil {
			return err
		}
	}
	return nil
}
