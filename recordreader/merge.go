package recordreader

import (
	"cmp"
	"encoding/binary"
	"math"

	"cassbridge/cql"
	"cassbridge/sstable"
)

// merger walks all SSTables together: partition by partition, and within a
// partition row by row. It reads only the heads of rows, and leaves their cells to its caller.
//
// A range tombstone comes as two bounds among the rows. Each source remembers
// the one that it has open, and a row is covered by the newest of those and of
// the partition's and its own tombstones. With write times after the @:
//
//	source a    [@20 ............. ]            row 5 @10
//	source b          row 2 @15   [@5 ................... ]
//	covered at  20    20          20  5         5
//
// Row 2 is gone, and row 5 lives. Tombstones count whatever their age, so a
// replica that missed a delete cannot bring the row back.
type merger struct {
	table            *cql.Table
	partitions, rows queue

	// hasLongFirst is set if the first clustering column is a bigint or a timestamp, whose prefix is its value XOR longFlip.
	hasLongFirst bool
	longFlip     uint64

	// inPartition are the sources at the current partition.
	inPartition []*source
	// inRow is a source at the current row or bound, and leads to the others by tied.
	inRow *source
	// partitionDeletedAt is the write time of the partition's newest tombstone.
	// deletedAt is that of the newest tombstone over the current position, of the partition or of a range.
	partitionDeletedAt, deletedAt int64
}

func newMerger(table *cql.Table, sources []*source) *merger {
	m := &merger{table: table}
	m.inPartition = append(m.inPartition, sources...)
	m.partitions = queue{sources: sources, compare: func(a, b *source) int { return table.Partitioner.CompareTied(a.Key, b.Key) }}
	m.rows = queue{sources: sources, compare: m.compareRows}
	if len(table.Clustering) > 0 {
		kind := table.Clustering[0].Type.Kind
		m.hasLongFirst = kind == cql.BigInt || kind == cql.Timestamp
		m.longFlip = m.rowPrefix(&sstable.Row{Clustering: [][]byte{make([]byte, 8)}})
	}
	return m
}

// nextPartition returns false after the last. The rows of the current one must have been read to their end.
func (m *merger) nextPartition() (bool, error) {
	for _, s := range m.inPartition {
		found, err := s.NextPartition()
		if err != nil {
			return false, s.blame(err)
		}
		if found {
			m.partitions.push(s, uint64(s.Token)^1<<63)
		}
	}
	m.inPartition = m.inPartition[:0]
	if m.partitions.isEmpty() {
		return false, nil
	}
	m.inRow = m.partitions.pop()
	m.partitionDeletedAt = sstable.NoTimestamp
	for s := m.inRow; s != nil; s = s.tied {
		m.partitionDeletedAt = max(m.partitionDeletedAt, s.DeletedAt)
		s.openRange = noTombstone
		m.inPartition = append(m.inPartition, s)
	}
	m.deletedAt = m.partitionDeletedAt
	return true, nil
}

// nextRow moves to the partition's next row or bound, and returns false after the last.
func (m *merger) nextRow() (bool, error) {
	for next := m.inRow; next != nil; {
		s := next
		next = s.tied
		found, err := s.NextHead()
		if err != nil {
			return false, s.blame(err)
		}
		if !found {
			continue
		}
		if next == nil && m.rows.isEmpty() { // No other source has rows left, so there is nothing to compare.
			m.moveTo(s)
			return true, nil
		}
		if clustering := s.Row.Clustering; m.hasLongFirst && len(clustering) > 0 && len(clustering[0]) == 8 {
			m.rows.push(s, binary.BigEndian.Uint64(clustering[0])^m.longFlip)
		} else {
			m.rows.push(s, m.rowPrefix(&s.Row))
		}
	}
	if m.rows.isEmpty() {
		return false, nil
	}
	m.moveTo(m.rows.pop())
	return true, nil
}

func (m *merger) moveTo(first *source) {
	m.inRow = first
	if first.Row.Side != sstable.At {
		m.crossBounds()
	}
}

func (m *merger) atBound() bool { return m.inRow.Row.Side != sstable.At }

// crossBounds applies the bounds at the current position.
func (m *merger) crossBounds() {
	for s := m.inRow; s != nil; s = s.tied {
		s.openRange = tombstone{s.Row.DeletedAt, s.Row.LocalDeletedAt}
	}
	m.deletedAt = m.partitionDeletedAt
	for _, s := range m.inPartition {
		m.deletedAt = max(m.deletedAt, s.openRange.at)
	}
}

// staticVersions appends the partition's static rows. They are valid until nextRow is called.
func (m *merger) staticVersions(versions []version) []version {
	for _, s := range m.inPartition {
		versions = append(versions, version{&s.Static, s.replica})
	}
	return versions
}

// decodeVersions decodes the current row of each source that has it, and appends those.
func (m *merger) decodeVersions(versions []version) ([]version, error) {
	for s := m.inRow; s != nil; s = s.tied {
		if err := s.DecodeCells(); err != nil {
			return nil, s.blame(err)
		}
		versions = append(versions, version{&s.Row, s.replica})
	}
	return versions, nil
}

func (m *merger) rowPrefix(row *sstable.Row) uint64 {
	if len(row.Clustering) == 0 {
		if row.Side == sstable.After {
			return math.MaxUint64
		}
		return 0
	}
	if row.Clustering[0] == nil {
		return 0
	}
	column := m.table.Clustering[0]
	prefix := column.Type.SortPrefix(row.Clustering[0])
	if column.Descending {
		return ^prefix
	}
	return prefix
}

func (m *merger) compareRows(a, b *source) int {
	if a.AtSameRow(b.Scanner) {
		return 0
	}
	x, y := a.Row.Clustering, b.Row.Clustering
	if order := m.table.CompareStored(x, y); order != 0 {
		return order
	}
	// A bound with fewer values lies outside all that share them.
	switch {
	case len(x) < len(y):
		return int(a.Row.Side)
	case len(x) > len(y):
		return -int(b.Row.Side)
	}
	return cmp.Compare(a.Row.Side, b.Row.Side)
}
