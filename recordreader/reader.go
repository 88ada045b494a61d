// Package recordreader merges the SSTables of one split's replicas into the
// rows that a CQL SELECT would return, as Arrow batches.
package recordreader

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/sstable"
)

const (
	// A batch stays in the processor's cache, and well below gRPC's default
	// limit of 4 MiB a message.
	batchBytes = 1 << 20
	// cellOverhead allows for offsets and for values that grow as text.
	cellOverhead = 8

	// bufferBytes is shared among a split's SSTables, within these sizes for one read.
	bufferBytes = 16 << 20
	minReadSize = 16 << 10
	maxReadSize = 1 << 20

	concurrentSeeks = 8
)

// Query says what to read.
type Query struct {
	Table   *cql.Table
	Columns []*cql.Column
	// Now decides every TTL, in Unix seconds.
	Now   int64
	Arrow arrowconv.Options
}

// Replica is one node's part in a split.
type Replica struct {
	SSTables []*sstable.Table
	// Ranges are sorted. What the node holds outside them is ignored.
	Ranges []cql.Range
}

// Batch is some rows, in token and clustering order.
type Batch struct {
	// Rows is valid only until the function that received it returns.
	Rows arrow.RecordBatch
	// LastToken is that of the last row.
	LastToken int64
	// EmptyValues counts the zero-length values, of types such as int, that became null.
	EmptyValues int64
}

// Read calls emit, from the caller's goroutine, with each batch of rows. It
// holds one row per SSTable at a time, whatever the size of a partition.
func Read(ctx context.Context, query Query, replicas []Replica, emit func(Batch) error) error {
	sources, err := openSources(ctx, query.Table, replicas)
	defer func() {
		for _, s := range sources {
			if s.Scanner != nil {
				s.Close()
			}
		}
	}()
	if err != nil {
		return err
	}
	out := &batcher{builder: query.Arrow.NewBuilder(query.Columns), emit: emit}
	if err := newMerger(query, out).run(sources); err != nil {
		return err
	}
	return out.flush()
}

func openSources(ctx context.Context, table *cql.Table, replicas []Replica) ([]*source, error) {
	var sources []*source
	var tables []*sstable.Table
	for i, replica := range replicas {
		for _, t := range replica.SSTables {
			if slices.ContainsFunc(replica.Ranges, t.Overlaps) {
				sources, tables = append(sources, &source{replica: i}), append(tables, t)
			}
		}
	}
	var group errgroup.Group
	group.SetLimit(concurrentSeeks)
	for i, s := range sources {
		readSize := min(max(bufferBytes/2/len(sources), minReadSize), maxReadSize)
		group.Go(func() (err error) {
			s.Scanner, err = tables[i].NewScanner(ctx, table, replicas[s.replica].Ranges, readSize)
			return err
		})
	}
	return sources, group.Wait()
}

// batcher cuts rows into batches.
type batcher struct {
	builder *arrowconv.Builder
	emit    func(Batch) error

	bytes          int
	lastToken      int64
	emptiesEmitted int64
}

func (b *batcher) add(partition *source, row [][]byte) error {
	if err := b.builder.Append(row); err != nil {
		return partition.describe(err)
	}
	for _, value := range row {
		b.bytes += len(value) + cellOverhead
	}
	if b.lastToken = partition.Token; b.bytes < batchBytes {
		return nil
	}
	return b.flush()
}

func (b *batcher) flush() error {
	if b.builder.Rows() == 0 {
		return nil
	}
	empties := b.builder.Empties() - b.emptiesEmitted
	b.bytes, b.emptiesEmitted = 0, b.builder.Empties()
	return b.builder.Flush(func(rows arrow.RecordBatch) error {
		return b.emit(Batch{Rows: rows, LastToken: b.lastToken, EmptyValues: empties})
	})
}

// describe says in which partition a value caused err.
func (s *source) describe(err error) error {
	return fmt.Errorf("partition 0x%.64x (token %d): %w", s.Key, s.Token, err)
}
