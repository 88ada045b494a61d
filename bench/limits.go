package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"cassbridge/cql"
	"cassbridge/internal/manifest"
	"cassbridge/internal/scratch"
	"cassbridge/sstable"
	"cassbridge/storage/stores"
)

const (
	limitsMemory = 1 << 30
	// maxGrowth is the slack on linear scaling: ten times the rows may take 10*maxGrowth times as long.
	maxGrowth = 1.25
)

// extreme is a table of (k, c, v) with an extreme shape. Every SSTable spans the whole ring, and each partition's rows are spread over the
// SSTables round-robin.
type extreme struct {
	name                                string
	sstables, partitions, rows, rowSize int
	// deleted is the number of rows deleted from partition 0. Half get a row tombstone, and half a range tombstone.
	deleted int
	// offline means that the SSTables are read as a backup and not imported, because three replicas would fill the disk.
	offline bool
}

var extremes = []extreme{
	{name: "partition_2gib", sstables: 2, partitions: 1, rows: 2 << 20, rowSize: 1 << 10},
	{name: "cell_100mib", sstables: 2, partitions: 2, rows: 2, rowSize: 100 << 20},
	{name: "tombstones_1m", sstables: 1, partitions: 1, rows: 1_100_000, rowSize: 10, deleted: 1_000_000},
	{name: "sstables_2000", sstables: 2000, partitions: 500, rows: 2000, rowSize: 200},
	{name: "rows_10m", sstables: 4, partitions: 100_000, rows: 100, rowSize: 120, offline: true},
	{name: "rows_100m", sstables: 4, partitions: 1_000_000, rows: 100, rowSize: 120, offline: true},
}

func (b *benchmark) measureLimits(ctx context.Context) (report string, err error) {
	var previous measurement
	for _, e := range extremes {
		m, err := b.dumpExtreme(ctx, e)
		if err != nil {
			return report, fmt.Errorf("%s: %w", e.name, err)
		}
		met := m.peakBytes < limitsMemory && (e.name != "rows_100m" || m.wall.Seconds() < 10*maxGrowth*previous.wall.Seconds())
		row := line(table{name: e.name}, e.live(), "dump", m, "", map[bool]string{true: "met", false: "MISSED"}[met])
		report, previous, b.missed = report+row, m, b.missed || !met
	}
	return report, nil
}

func (e extreme) live() int64 { return int64(e.partitions*e.rows - e.deleted) }

func (b *benchmark) dumpExtreme(ctx context.Context, e extreme) (m measurement, err error) {
	name, dir, out := "bench."+e.name, filepath.Join(b.env.Dir, "bench", e.name), filepath.Join(b.env.Dir, "out")
	create := "CREATE TABLE " + name + " (k int, c int, v blob, PRIMARY KEY (k, c)) WITH compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false}"
	defer func() { err = errors.Join(err, os.RemoveAll(dir), os.RemoveAll(out)) }()
	if err := e.write(dir, create); err != nil {
		return m, err
	}
	command := b.cassbridge("dump", name, out)
	if e.offline {
		command = append(command, "--from", dir)
	} else {
		defer func() { err = errors.Join(err, execute(ctx, b.env, "DROP TABLE "+name)) }()
		if err := b.importExtreme(ctx, e, dir, create); err != nil {
			return m, err
		}
	}
	if m, err = measure(b.env, exec.CommandContext(ctx, command[0], command[1:]...)); err != nil {
		return m, err
	}
	store, folder, err := stores.Open(ctx, out)
	if err != nil {
		return m, err
	}
	defer store.Close()
	written, err := manifest.Read(ctx, store, folder)
	if err == nil && written.Rows != e.live() {
		err = fmt.Errorf("the dump has %d rows of %d", written.Rows, e.live())
	}
	return m, err
}

func (b *benchmark) importExtreme(ctx context.Context, e extreme, dir, create string) error {
	if err := execute(ctx, b.env, create); err != nil {
		return err
	}
	for _, node := range b.env.Nodes {
		if _, err := node.Nodetool(ctx, "import", "--copy-data", "--quick", "bench", e.name, dir); err != nil {
			return err
		}
	}
	session, err := b.env.Nodes[0].Session()
	if err != nil {
		return err
	}
	defer session.Close()
	for c := 0; c < e.deleted && err == nil; {
		batch := session.Batch(gocql.UnloggedBatch)
		for batch.Cons = gocql.All; batch.Size() < 500; c += 2 {
			batch.Query("DELETE FROM bench."+e.name+" WHERE k = 0 AND c = ?", c)
			batch.Query("DELETE FROM bench."+e.name+" WHERE k = 0 AND c > ? AND c < ?", c, c+2)
		}
		err = batch.ExecContext(ctx)
	}
	return err
}

// write makes the SSTables with our own writer, because CQL rejects cells this large.
func (e extreme) write(dir, create string) error {
	definition, err := e.describe(dir, create)
	keys := keysInTokenOrder(e.partitions, 1)
	for number := 0; number < e.sstables && err == nil; number++ {
		err = e.writeSSTable(dir, definition, keys, number)
	}
	return err
}

// describe makes the backup's folder, with its schema.
func (e extreme) describe(dir, create string) (*cql.Table, error) {
	var script cql.Script
	err := errors.Join(script.Add(create), os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "schema.cql"), []byte(create), 0o644))
	schema, schemaErr := script.Schema("bench", e.name)
	definition, tableErr := cql.NewTable(schema)
	return definition, cmp.Or(err, schemaErr, tableErr)
}

// keysInTokenOrder returns the keys 0, step, 2*step and so on below limit, sorted by token.
func keysInTokenOrder(limit, step int) []tokenAndKey {
	keys := make([]tokenAndKey, 0, limit/step+1)
	for k := 0; k < limit; k += step {
		key := tokenAndKey{}
		binary.BigEndian.PutUint32(key.bytes[:], uint32(k))
		key.token = cql.Token(key.bytes[:])
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b tokenAndKey) int { return cmp.Compare(a.token, b.token) })
	return keys
}

type tokenAndKey struct {
	token int64
	bytes [4]byte
}

func (e extreme) writeSSTable(dir string, definition *cql.Table, keys []tokenAndKey, number int) error {
	data, dataErr := scratch.Create(dir)
	index, indexErr := scratch.Create(dir)
	defer data.Close()
	defer index.Close()
	storage := cql.Storage{Compression: map[string]string{"class": "LZ4Compressor"}, BloomFilterFPChance: 0.01, MinIndexInterval: 128}
	w, err := sstable.NewWriter(sstable.WriterOptions{Table: definition, Storage: storage, MinExpiry: 1 << 30}, data, index)
	if err = cmp.Or(dataErr, indexErr, err); err != nil {
		return err
	}
	live, random := sstable.Lifetime{Timestamp: 1, Expiry: sstable.Never}, rand.NewChaCha8([32]byte{byte(number), byte(number >> 8)})
	row := sstable.Row{Clustering: [][]byte{make([]byte, 4)}, Liveness: live, Cells: []sstable.Cell{{Lifetime: live, Value: make([]byte, e.rowSize)}}}
	for i := range keys {
		w.BeginPartition(keys[i].bytes[:], sstable.NoTombstone, &sstable.Row{})
		for c := number; c < e.rows; c += e.sstables {
			binary.BigEndian.PutUint32(row.Clustering[0], uint32(c))
			// Only a third of the value is random, so that it compresses. Read never fails.
			_, _ = random.Read(row.Cells[0].Value[:e.rowSize/3])
			w.Add(&row)
		}
		if err := w.EndPartition(); err != nil {
			return err
		}
	}
	components, err := w.Finish()
	for component, contents := range components {
		file, createErr := os.Create(filepath.Join(dir, fmt.Sprintf("nb-%d-big-%s", number+1, component)))
		_, copyErr := io.Copy(file, contents)
		err = cmp.Or(err, createErr, copyErr, file.Close())
	}
	return err
}
