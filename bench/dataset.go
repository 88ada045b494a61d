package main

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"cassbridge/testenv"
)

//go:embed generator/*.java clients/*.java clients/*.py
var sources embed.FS

const (
	replicas = 3
	// replicasRead is the number of replicas that a read at LOCAL_QUORUM merges.
	replicasRead = 2
	minRows      = 10_000
)

// dataset is a table at one size, as the SSTables of each replica.
type dataset struct {
	table
	dir  string
	want expected
}

// expected has the generator's digests of the live rows.
type expected struct {
	All         digest `json:"all"`
	SomeColumns digest `json:"some_columns"`
	SomeRows    digest `json:"some_rows"`
}

func (d dataset) live() int64 { return d.want.All.Rows }

// replica is the folder with the SSTables of a node, counted from 0.
func (d dataset) replica(node int) string {
	return filepath.Join(d.dir, "replica"+strconv.Itoa(node+1), "bench", d.name)
}

// fromFlags returns the flags that make a command read the SSTables of the first few nodes from disk, instead of from a cluster.
func (d dataset) fromFlags(nodes int) (flags []string) {
	for node := range nodes {
		flags = append(flags, "--from", d.replica(node))
	}
	if nodes > 1 { // The generator writes every row for every replica, with no ring.
		flags = append(flags, "--allow", "no-ring")
	}
	return flags
}

// dataset generates the table into the cache folder, unless an earlier run did.
func (b *benchmark) dataset(ctx context.Context, t table, rows int) (dataset, error) {
	rows = max(rows/t.divisor, minRows)
	arguments := []string{t.name, strconv.Itoa(rows), strconv.Itoa(t.rowsPerPartition), strconv.FormatBool(t.cellByCell)}
	arguments = append(arguments, t.statements()...)
	version, err := generatorVersion(arguments)
	if err != nil {
		return dataset{}, err
	}
	cache, err := testenv.CacheDir()
	if err != nil {
		return dataset{}, err
	}
	d := dataset{table: t, dir: filepath.Join(cache, "bench", fmt.Sprintf("%s-%d-%s", t.name, rows, version))}

	report := filepath.Join(d.dir, "expected.json") // The generator writes it last.
	if _, err := os.Stat(report); errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintf(os.Stderr, "generating %d rows of %s into %s\n", rows, t.name, d.dir)
		if err := b.generate(ctx, d, arguments); err != nil {
			return dataset{}, fmt.Errorf("generate %s: %w", t.name, err)
		}
	}
	text, err := os.ReadFile(report)
	if err != nil {
		return dataset{}, err
	}
	err = json.Unmarshal(text, &d.want)
	return d, err
}

// generatorVersion hashes the generator's source and arguments, so that a change to either invalidates the cached datasets.
func generatorVersion(arguments []string) (string, error) {
	names, err := fs.Glob(sources, "generator/*")
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	fmt.Fprint(hash, arguments)
	for _, name := range names {
		source, err := sources.ReadFile(name)
		if err != nil {
			return "", err
		}
		hash.Write(source)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:4]), nil
}

func (b *benchmark) generate(ctx context.Context, d dataset, arguments []string) error {
	java, err := b.javaWithCassandra(ctx, "generator/Generate.java")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(d.dir); err != nil {
		return err
	}
	for node := range replicas {
		if err := os.MkdirAll(d.replica(node), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(d.replica(node), "schema.cql"), []byte(d.script()), 0o644); err != nil {
			return err
		}
	}
	return quietly(ctx, slices.Concat(java, []string{"Generate", d.dir}, arguments))
}

// source is the path of an embedded file, which run has unpacked.
func (b *benchmark) source(name string) string { return filepath.Join(b.env.Dir, "sources", name) }

// javaWithCassandra compiles an embedded program against Cassandra's jars, and returns the java command that runs it. The caller appends
// the class name and the arguments.
func (b *benchmark) javaWithCassandra(ctx context.Context, name string) ([]string, error) {
	jars, err := b.env.Jars(ctx, "cassandra")
	if err != nil {
		return nil, err
	}
	classPath, err := b.compile(ctx, name, jars+"/*")
	if err != nil {
		return nil, err
	}
	// CQLSSTableWriter's default buffers take over 3 GiB of heap for rows with collections. If its writing thread runs out of memory, the
	// program waits for that thread for ever, so the JVM must exit instead.
	memoryFlags := []string{"-Xmx8g", "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError"}
	return slices.Concat([]string{b.env.JDK.Java}, testenv.CassandraJVMFlags(), memoryFlags, []string{"-cp", classPath}), nil
}

// compile builds an embedded program once, with any of the generator's classes that it uses, and returns its class path.
func (b *benchmark) compile(ctx context.Context, name, libraries string) (string, error) {
	classes := b.source(name) + ".classes"
	if _, err := os.Stat(classes); errors.Is(err, fs.ErrNotExist) {
		if err := b.env.JDK.Compile(ctx, b.source("generator")+":"+libraries, classes, b.source(name)); err != nil {
			return "", err
		}
	}
	return classes + ":" + libraries, nil
}

// fill gives each node its own SSTables of the table.
func (b *benchmark) fill(ctx context.Context, d dataset) error {
	// Compaction would merge the SSTables, and read repair would remove the differences between the replicas.
	const settings = " WITH compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false} AND read_repair = 'NONE'"
	if err := execute(ctx, b.env, d.create()+settings); err != nil {
		return err
	}
	for i, node := range b.env.Nodes {
		if _, err := node.Nodetool(ctx, "import", "--copy-data", "--quick", "bench", d.name, d.replica(i)); err != nil {
			return err
		}
	}
	return nil
}
