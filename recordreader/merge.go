package recordreader

import (
	"cmp"
	"math"
	"slices"

	"cassbridge/cql"
	"cassbridge/sstable"
)

// merger walks all SSTables together: partition by partition, and within a
// partition row by row.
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
	table *cql.Table
	out   *batcher

	partitions, rows queue
	// The sources at the current partition, and at the current row.
	inPartition, inRow []*source

	static, regular *reconciler
	// With counters, even equal versions of a row differ by the deletions that their replicas have.
	hasCounters bool
	// key and clustering are where the key's columns go in values.
	key, clustering []placement
	keyParts        [][]byte
	// values is the row being put together: the columns asked for, which are
	// its start, output, and then those that only the filter needs.
	values, output [][]byte

	filter *cql.Filter
	// filtered has the places in values of the filter's columns.
	filtered     []int
	filterValues [][]byte
	// after is nil once the merge has passed it.
	after *Position
	// expired is nil unless the query counts expired rows.
	expired *expiryCounter
}

// placement takes a column from its Index in the table to its place in the output.
type placement struct {
	*cql.Column
	output int
	// isPlain is set where one cell is the whole value.
	isPlain bool
}

func newMerger(query Query, out *batcher) *merger {
	table, columns := query.Table, slices.Clone(query.Columns)
	var filtered []int
	for i := 0; query.Filter != nil && i < len(query.Filter.Columns); i++ {
		if !slices.Contains(columns, query.Filter.Columns[i]) {
			columns = append(columns, query.Filter.Columns[i])
		}
		filtered = append(filtered, slices.Index(columns, query.Filter.Columns[i]))
	}
	byRole := map[cql.Role][]placement{}
	for i, column := range columns {
		role := cmp.Or(column.Of, column).Role
		byRole[role] = append(byRole[role], placement{column, i, !column.Type.MultiCell && column.Type.Kind != cql.Counter})
	}
	m := &merger{
		table: table, out: out,
		static:  newReconciler(table.Static, byRole[cql.Static], query.Now),
		regular: newReconciler(table.Regular, byRole[cql.Regular], query.Now),
		key:     byRole[cql.PartitionKey], clustering: byRole[cql.Clustering],
		keyParts: make([][]byte, len(table.PartitionKey)),
		values:   make([][]byte, len(columns)),
		filter:   query.Filter, filtered: filtered, filterValues: make([][]byte, len(filtered)), after: query.After,
	}
	m.regular.keyDecides, m.regular.inPartition, m.static.inPartition = table.Schema.KeyDecides, &m.inPartition, &m.inPartition
	m.hasCounters = slices.ContainsFunc(table.Regular, func(c *cql.Column) bool { return c.Type.Kind == cql.Counter })
	m.output = m.values[:len(query.Columns)]
	m.partitions.compare = func(a, b *source) int { return table.Partitioner.CompareTied(a.Key, b.Key) }
	m.rows.compare = m.compareRows
	m.expired = newExpiryCounter(m, query.Expired)
	return m
}

func (m *merger) run(sources []*source) error {
	m.inPartition = append(m.inPartition, sources...)
	for {
		for _, s := range m.inPartition {
			if ok, err := s.NextPartition(); err != nil {
				return s.blame(err)
			} else if ok {
				m.partitions.push(s, uint64(s.Token)^1<<63)
			}
		}
		if len(m.partitions.entries) == 0 {
			return nil
		}
		m.inPartition = m.partitions.pop(m.inPartition)
		if err := m.mergePartition(); err != nil {
			return err
		}
	}
}

func (m *merger) mergePartition() error {
	partition := m.inPartition[0]
	if err := cql.SplitKey(partition.Key, m.keyParts); err != nil {
		return partition.describe(err)
	}
	for _, column := range m.key {
		m.values[column.output] = m.keyParts[column.Index]
	}
	deletedAt := sstable.NoTimestamp
	for _, s := range m.inPartition {
		deletedAt, s.rangeDeletedAt = max(deletedAt, s.DeletedAt), sstable.NoTimestamp
	}
	hasStatic, err := m.mergeStatic(deletedAt)
	if err != nil {
		return partition.describe(err)
	}
	hasRows, err := m.mergeRows(deletedAt)
	m.expired.endPartition(hasRows)
	if err != nil || hasRows || !hasStatic {
		return err
	}
	for _, columns := range [...][]placement{m.clustering, m.regular.wanted, m.regular.times} {
		for _, column := range columns {
			m.values[column.output] = nil
		}
	}
	return m.add(partition, nil)
}

// add takes a row that exists.
func (m *merger) add(partition *source, clustering [][]byte) error {
	if m.after != nil {
		if !m.isPast(partition, clustering) {
			return nil
		}
		m.after = nil
	}
	if m.filter != nil {
		for i, place := range m.filtered {
			m.filterValues[i] = m.values[place]
		}
		if !m.filter.Matches(partition.Token, m.filterValues) {
			return nil
		}
	}
	return m.out.add(partition, clustering, m.output)
}

func (m *merger) isPast(partition *source, clustering [][]byte) bool {
	partitioner := m.table.Partitioner
	order := cmp.Or(cmp.Compare(partition.Token, partitioner.Token(m.after.Key)), partitioner.CompareTied(partition.Key, m.after.Key))
	if order == 0 && len(clustering) > 0 && len(m.after.Clustering) > 0 {
		order = m.table.CompareStored(clustering, m.after.Clustering)
	}
	return order > 0
}

func (m *merger) mergeStatic(deletedAt int64) (bool, error) {
	if len(m.table.Static) == 0 {
		return false, nil
	}
	m.static.versions = m.static.versions[:0]
	for _, s := range m.inPartition {
		m.static.versions = append(m.static.versions, version{&s.Static, s.replica})
	}
	live, err := m.static.reconcile(deletedAt, m.values)
	m.static.keep(m.values)
	if err == nil && !live {
		err = m.expired.noteDeadStatic(deletedAt)
	}
	return live, err
}

func (m *merger) mergeRows(partitionDeletedAt int64) (hasRows bool, err error) {
	deletedAt := partitionDeletedAt
	m.inRow = append(m.inRow[:0], m.inPartition...)
	for {
		if err := m.advanceRows(); err != nil {
			return false, err
		}
		if len(m.rows.entries) == 0 {
			return hasRows, nil
		}
		if m.inRow = m.rows.pop(m.inRow); m.inRow[0].Row.Side != sstable.At {
			deletedAt = max(partitionDeletedAt, m.crossBounds())
			continue
		} else if m.table.Schema.Compact == cql.StaticCompact { // Only Thrift can have written the row, or see it.
			continue
		}
		live, err := m.mergeRow(deletedAt)
		if err != nil {
			return false, err
		}
		hasRows = hasRows || live
	}
}

// advanceRows moves on the sources that were at the last row. If replicas agree on it, they tend to on the next.
func (m *merger) advanceRows() error {
	var decoded *source
	for _, s := range m.inRow {
		if decoded != nil && s.SkipTwin(decoded.Scanner) {
			s.row = decoded.row
			s.join(decoded)
		} else if ok, err := s.NextRow(); err != nil {
			return s.blame(err)
		} else if ok {
			s.row, decoded = &s.Row, s
			m.rows.push(s, m.rowPrefix(s.row))
		}
	}
	return nil
}

// crossBounds applies the bounds at the current position, and returns the
// write time of the newest range tombstone that is then open.
func (m *merger) crossBounds() int64 {
	for _, s := range m.inRow {
		s.rangeDeletedAt = s.Row.DeletedAt
	}
	newest := sstable.NoTimestamp
	for _, s := range m.inPartition {
		newest = max(newest, s.rangeDeletedAt)
	}
	return newest
}

func (m *merger) mergeRow(deletedAt int64) (bool, error) {
	first, allTwins := m.inRow[0], !m.hasCounters
	m.regular.versions = m.regular.versions[:0]
	for _, s := range m.inRow {
		m.regular.versions, allTwins = append(m.regular.versions, version{s.row, s.replica}), allTwins && s.row == first.row
	}
	if allTwins {
		m.regular.versions = m.regular.versions[:1]
	}
	if live, err := m.regular.reconcile(deletedAt, m.values); err != nil {
		return false, first.describe(err)
	} else if !live {
		return false, m.expired.noteDeadRow(deletedAt, first.Row.Clustering)
	}
	for _, column := range m.clustering {
		m.values[column.output] = first.Row.Clustering[column.Index]
	}
	return true, m.add(first, first.Row.Clustering)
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
