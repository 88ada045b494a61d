// Package recordreader merges the SSTables of one split's replicas into the
// rows that a CQL SELECT would return, as Arrow batches.
package recordreader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/internal/allow"
	"cassbridge/internal/panics"
	"cassbridge/sstable"
)

const (
	// A batch stays in the processor's cache, and well below gRPC's default
	// limit of 4 MiB a message.
	batchBytes = 1 << 20
	// cellOverhead allows for offsets and for values that grow as text.
	cellOverhead = 8

	// One read of each of a split's SSTables adds up to roundBytes, within these sizes.
	roundBytes  = 8 << 20
	minReadSize = 16 << 10
	maxReadSize = 1 << 20

	concurrentOpens = 16
)

// Query says what to read.
type Query struct {
	Table   *cql.Table
	Columns []*cql.Column
	// Now decides every TTL, in Unix seconds.
	Now   int64
	Arrow arrowconv.Options
	// Filter, unless nil, is applied to the reconciled rows.
	Filter *cql.Filter
	// After, unless nil, leaves out the rows up to and including one.
	After *Position
	// Limit, unless zero, is the most rows to give.
	Limit int64
	// Expired, unless nil, counts the rows that are left out because their TTLs have run out.
	Expired *atomic.Int64
}

// Position is a row's place among those of its table.
type Position struct {
	Key []byte `json:"key"`
	// Clustering is empty for a partition's only row.
	Clustering [][]byte `json:"clustering,omitempty"`
}

// Clone returns a position that outlasts its batch.
func (p *Position) Clone() *Position {
	clone := &Position{Key: slices.Clone(p.Key)}
	for _, value := range p.Clustering {
		clone.Clustering = append(clone.Clustering, slices.Clone(value))
	}
	return clone
}

// errLimit ends the merge.
var errLimit = errors.New("the limit is reached")

// Replica is one node's part in a split.
type Replica struct {
	SSTables []*sstable.Table
	// Ranges are sorted. What the node holds outside them is ignored.
	Ranges []cql.Range
}

// ReplicaError is a failure to read one replica's files. Another replica may serve in its place.
type ReplicaError struct {
	// Replica is its place among those given.
	Replica int
	Err     error
}

func (e *ReplicaError) Error() string { return e.Err.Error() }
func (e *ReplicaError) Unwrap() error { return e.Err }

func (s *source) blame(err error) error {
	if err == nil {
		return nil
	}
	return &ReplicaError{s.replica, err}
}

// Batch is some rows, in token and clustering order.
type Batch struct {
	// Rows is valid only until the function that received it returns.
	Rows arrow.RecordBatch
	// Last is the position of the last row, valid as long as Rows is. It is nil if no rows are left.
	Last *Position
	// EmptyValues counts the zero-length values, of types such as int, that became null.
	EmptyValues int64
}

// Read calls emit, from the caller's goroutine, with each batch of rows. It
// holds one row per SSTable at a time, whatever the size of a partition.
func Read(ctx context.Context, query Query, replicas []Replica, emit func(Batch) error) error {
	replicas = slices.Clone(replicas)
	for i := range replicas {
		replicas[i].Ranges = query.Remaining(replicas[i].Ranges)
	}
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
	out := newBatcher(query, emit)
	if err := newMerger(query, out).run(sources); err != nil && !errors.Is(err, errLimit) {
		return err
	}
	return out.flush(nil)
}

// Remaining cuts off the ranges that lie before the query's After.
func (q Query) Remaining(ranges []cql.Range) []cql.Range {
	if q.After == nil {
		return ranges
	}
	return cql.Intersect([]cql.Range{{Start: max(q.Table.Partitioner.Token(q.After.Key), cql.MinToken+1) - 1, End: cql.MaxToken}}, ranges)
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
	group, opening := errgroup.WithContext(ctx)
	group.SetLimit(concurrentOpens)
	for i, s := range sources {
		readSize := min(max(roundBytes/len(sources), minReadSize), maxReadSize)
		group.Go(func() (err error) {
			defer panics.Recover(&err)
			if opening.Err() != nil { // Each would wait for a stalled replica in turn.
				return context.Cause(opening)
			}
			s.Scanner, err = tables[i].NewScanner(ctx, table, replicas[s.replica].Ranges, readSize)
			return s.blame(err)
		})
	}
	return sources, group.Wait()
}

// batcher cuts rows into batches.
type batcher struct {
	table   *cql.Table
	keys    arrowconv.KeyCheck
	builder *arrowconv.Builder
	emit    func(Batch) error

	bytes int
	// wanted counts down the rows to the limit. With none it starts at zero, and never comes back there.
	wanted         int64
	emptiesEmitted int64
}

func newBatcher(query Query, emit func(Batch) error) *batcher {
	return &batcher{
		table:   query.Table,
		keys:    query.Arrow.NewKeyCheck(query.Table, query.Columns),
		builder: query.Arrow.NewBuilder(query.Columns),
		emit:    emit,
		wanted:  query.Limit,
	}
}

func (b *batcher) add(partition *source, clustering, row [][]byte) error {
	if err := b.keys.Check(row); err != nil {
		return b.describeRow(partition, clustering, err)
	}
	if err := b.builder.Append(row); err != nil {
		return b.describeRow(partition, clustering, err)
	}
	for _, value := range row {
		b.bytes += len(value) + cellOverhead
	}
	if b.wanted--; b.wanted != 0 && b.bytes < batchBytes {
		return nil
	} else if err := b.flush(&Position{partition.Key, clustering}); err != nil || b.wanted != 0 {
		return err
	}
	return errLimit
}

func (b *batcher) flush(last *Position) error {
	if b.builder.Rows() == 0 {
		return nil
	}
	empties := b.builder.Empties() - b.emptiesEmitted
	b.bytes, b.emptiesEmitted = 0, b.builder.Empties()
	return b.builder.Flush(func(rows arrow.RecordBatch) error {
		return b.emit(Batch{Rows: rows, Last: last, EmptyValues: empties})
	})
}

// describeRow says which row has a value that cannot be given.
func (b *batcher) describeRow(partition *source, clustering [][]byte, cause error) error {
	key := make([][]byte, len(b.table.PartitionKey))
	if errors.Is(cause, cql.ErrMalformed) || cql.SplitKey(partition.Key, key) != nil {
		return partition.describe(cause)
	}
	err := fmt.Errorf("the row with %s: %w", arrowconv.DescribeKey(b.table, key, clustering), cause)
	if errors.Is(cause, arrowconv.ErrKeyWouldChange) {
		return &allow.Refusal{Reason: allow.ChangedKeys, Message: err.Error()}
	}
	return err
}

// describe says in which partition the stored bytes are damaged.
func (s *source) describe(err error) error {
	return fmt.Errorf("partition 0x%.64x (token %d): %w", s.Key, s.Token, err)
}
