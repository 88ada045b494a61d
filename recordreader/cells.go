package recordreader

import (
	"context"

	"cassbridge/cql"
	"cassbridge/sstable"
)

// CellReader is the merge's second output. Where Read gives what a SELECT returns, it gives what a compaction of
// all the replicas' SSTables would keep if it purged nothing: the winning cells with their times, and the tombstones.
//
//	for cells.NextPartition() {
//		use(cells.Partition())
//		for cells.NextRow() {
//			use(cells.Row())
//		}
//	}
//	return cells.Err()
//
// Order. Partitions come by token and then by key, each once. Within one, rows and the bounds of range tombstones
// come in clustering order. Range tombstones do not overlap: a bound's DeletedAt holds up to the next bound,
// which has another, and the last bound of a partition has none.
//
// Content. Nothing is given that a tombstone covers, not even an older tombstone, and a row with nothing left is passed
// over. So replicas that hold the same writes give the same output, however those are spread over files, until
// one of them purges a tombstone. But where clustering values or paths compare as equal and differ in bytes,
// as 1.0 and 1.00 do, either may be given. A partition may be empty, as when all its cells are of dropped columns.
// Expired cells are given, since they still shadow older ones. A list item's path is its timeuuid.
// A counter's value is the newest shard of each node, in Cassandra's format.
//
// Buffers. A Partition's Key is valid until the next call to NextPartition. Its Static row, and a Row, are valid
// until the next call to either method. None may be changed. Memory does not follow the size of a partition.
//
// Errors. After a failure both methods return false, and Err tells why. A failure to read one replica's files is a
// *ReplicaError. What was given before it is right, but the last partition may lack rows.
//
// A CellReader is for one goroutine.
type CellReader struct {
	sources         []*source
	merger          *merger
	static, regular *reconciler

	partition Partition
	row       sstable.Row
	// openRange is the range tombstone that the last bound given has opened.
	openRange tombstone
	// hasRowsLeft is set until the current partition's rows have been read to their end.
	hasRowsLeft bool
	err         error
}

// Partition is all of a partition but its rows.
type Partition struct {
	Token int64
	Key   []byte
	// DeletedAt and LocalDeletedAt are the times of its tombstone, as in a Row.
	DeletedAt      int64
	LocalDeletedAt uint32
	// Static has a place for each static column, whether or not it has a cell.
	Static sstable.Row
}

// OpenCells starts on the replicas' ranges. now is in Unix seconds, and only settles ties between replicas
// whose cells have one write time and different TTLs. The reader must be closed.
func OpenCells(ctx context.Context, table *cql.Table, now int64, replicas []Replica) (*CellReader, error) {
	sources, err := openSources(ctx, table, replicas)
	if err != nil {
		closeSources(sources)
		return nil, err
	}
	merger := newMerger(table, sources)
	return &CellReader{
		sources:   sources,
		merger:    merger,
		static:    newReconciler(merger, table.Static, nil, now),
		regular:   newReconciler(merger, table.Regular, nil, now),
		partition: Partition{Static: emptyRow(len(table.Static))},
		row:       emptyRow(len(table.Regular)),
	}, nil
}

// Close stops the read-ahead.
func (c *CellReader) Close() { closeSources(c.sources) }

// Err is the failure that ended the reading, or nil.
func (c *CellReader) Err() error { return c.err }

// Partition is the one that NextPartition has found.
func (c *CellReader) Partition() *Partition { return &c.partition }

// Row is the row or bound that NextRow has found. A bound has only its clustering, side and deletion.
func (c *CellReader) Row() *sstable.Row { return &c.row }

// NextPartition passes over any rows that are left, and returns false after the last partition.
func (c *CellReader) NextPartition() bool {
	m := c.merger
	for c.hasRowsLeft && c.err == nil {
		c.hasRowsLeft, c.err = m.nextRow()
	}
	if c.err != nil {
		return false
	}
	c.hasRowsLeft, c.err = m.nextPartition()
	if !c.hasRowsLeft {
		return false
	}

	deletion := noTombstone
	for _, s := range m.inPartition {
		deletion = deletion.orNewer(tombstone{s.DeletedAt, s.LocalDeletedAt})
	}
	p := &c.partition
	p.Token, p.Key = m.inPartition[0].Token, m.inPartition[0].Key
	p.DeletedAt, p.LocalDeletedAt = deletion.at, deletion.localAt
	c.openRange = noTombstone
	if len(m.table.Static) == 0 {
		return true
	}
	c.static.versions = m.staticVersions(c.static.versions[:0])
	if _, err := c.static.reconcileCells(m.table.Static, m.deletedAt, &p.Static); err != nil {
		c.err = m.describe(err)
	}
	return c.err == nil
}

// NextRow moves to the partition's next row or bound, and returns false after the last.
func (c *CellReader) NextRow() bool {
	for c.hasRowsLeft && c.err == nil {
		c.hasRowsLeft, c.err = c.merger.nextRow()
		if c.hasRowsLeft && c.readPosition() {
			return true
		}
	}
	return false
}

// readPosition fills c.row from the merger's position, and reports whether there is anything to give.
func (c *CellReader) readPosition() bool {
	m := c.merger
	c.row.Clustering, c.row.Side = m.inRow.Row.Clustering, m.inRow.Row.Side
	if m.atBound() {
		return c.readBound()
	}
	c.regular.versions, c.err = m.decodeVersions(c.regular.versions[:0])
	if c.err != nil {
		return false
	}
	hasContent, err := c.regular.reconcileCells(m.table.Regular, m.deletedAt, &c.row)
	if err != nil {
		c.err = m.describe(err)
	}
	return hasContent
}

func (c *CellReader) readBound() bool {
	newest := noTombstone
	for _, s := range c.merger.inPartition {
		newest = newest.orNewer(s.openRange)
	}
	newest = newest.unlessCovered(c.partition.DeletedAt)
	if newest == c.openRange {
		return false
	}
	c.openRange = newest
	clearRow(&c.row)
	c.row.DeletedAt, c.row.LocalDeletedAt = newest.at, newest.localAt
	return true
}
