package recordwriter

import (
	"encoding/binary"

	"cassbridge/cql"
	"cassbridge/sstable"
)

// rowBuilder combines the records of one row, or the heads of one partition.
// They come in the order of their writes, so each value that is set replaces the one before.
type rowBuilder struct {
	columns []*cql.Column
	now     uint32
	// tombstones is off where there is nothing older to delete.
	tombstones bool

	row sstable.Row
	// A collection stays in its frozen form, in its column's cell, until finish.
	values [][]byte
	paths  []byte
}

func newRowBuilder(columns []*cql.Column, clustering int, now uint32, tombstones bool) *rowBuilder {
	b := &rowBuilder{columns: columns, now: now, tombstones: tombstones, values: make([][]byte, len(columns))}
	b.row.Clustering = make([][]byte, clustering)
	b.row.Cells, b.row.Collections = make([]sstable.Cell, len(columns)), make([]sstable.Collection, len(columns))
	b.reset()
	return b
}

func (b *rowBuilder) reset() {
	b.row.Liveness = sstable.Lifetime{Timestamp: sstable.NoTimestamp, Expiry: sstable.Never}
	for i := range b.row.Cells {
		b.row.Cells[i].Timestamp = sstable.NoTimestamp
	}
}

// apply copies a record's values in, and returns their lifetime.
func (b *rowBuilder) apply(values []byte, s stamp) sstable.Lifetime {
	live := sstable.Lifetime{Timestamp: s.timestamp, Expiry: sstable.Never}
	if s.ttl != 0 {
		live.Expiry, live.TTL = b.now+uint32(s.ttl), uint32(s.ttl)
	}
	for i := range b.columns {
		tag, value, rest := nextValue(values)
		switch values = rest; {
		case tag >= valueTag:
			b.values[i] = append(b.values[i][:0], value...)
			b.row.Cells[i] = sstable.Cell{Lifetime: live, Value: b.values[i]}
		case tag == nullTag && b.tombstones:
			b.row.Cells[i] = sstable.Cell{Lifetime: sstable.Lifetime{Timestamp: s.timestamp, Expiry: b.now}}
		case tag == nullTag:
			b.row.Cells[i].Timestamp = sstable.NoTimestamp
		}
	}
	return live
}

// finish gives each element of a collection its cell, and reports whether the row has anything but its key.
func (b *rowBuilder) finish() (hasCells bool) {
	b.paths = b.paths[:0]
	for i, column := range b.columns {
		cell := &b.row.Cells[i]
		if !column.Type.MultiCell {
			hasCells = hasCells || cell.Timestamp != sstable.NoTimestamp
			continue
		}
		c := &b.row.Collections[i]
		if c.DeletedAt, c.Elements = sstable.NoTimestamp, c.Elements[:0]; cell.Timestamp == sstable.NoTimestamp {
			continue
		}
		if b.tombstones {
			c.DeletedAt = cell.Timestamp - 1
		}
		if !cell.IsTombstone() {
			b.expand(c, column.Type, cell)
		}
		hasCells = hasCells || b.tombstones || len(c.Elements) > 0
	}
	return hasCells
}

func (b *rowBuilder) expand(c *sstable.Collection, t *cql.Type, whole *sstable.Cell) {
	parts := t.Elements(whole.Value)
	for i := 0; i < parts.Len; i++ {
		element, start := sstable.Element{Cell: sstable.Cell{Lifetime: whole.Lifetime}}, len(b.paths)
		switch t.Kind {
		case cql.Set:
			element.Path = parts.Next()
		case cql.Map:
			element.Path, element.Value = parts.Next(), parts.Next()
			i++
		case cql.List:
			b.paths = appendListPath(b.paths, i)
			element.Path, element.Value = b.paths[start:], parts.Next()
		default:
			b.paths = binary.BigEndian.AppendUint16(b.paths, uint16(i))
			if element.Path, element.Value = b.paths[start:], parts.Next(); element.Value == nil {
				continue
			}
		}
		c.Elements = append(c.Elements, element)
	}
}

// appendListPath makes a timeuuid that depends on the place alone, so a list
// that is loaded twice at one write time does not double. Its time is in 2010:
// after those that Cassandra gives to prepended items, and before appended ones.
func appendListPath(paths []byte, place int) []byte {
	const in2010 = 0x01df_6d10_0000_0000 // In 100 ns since 1582.
	return cql.AppendTimeUUID(paths, uint64(in2010+place), signBit)
}
