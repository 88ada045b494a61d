package recordwriter

import (
	"encoding/binary"
	"slices"

	"cassbridge/cql"
	"cassbridge/sstable"
)

var absent = sstable.Lifetime{Timestamp: sstable.NoTimestamp, Expiry: sstable.Never}

// rowBuilder combines the records of one row, or the heads of one partition.
// They come in the order of their writes, so each value that is set replaces the one before.
type rowBuilder struct {
	columns []*cql.Column
	now     uint32
	// tombstones is off where there is nothing older to delete.
	tombstones    bool
	mayHaveStamps bool

	// A collection stays in its frozen form, in its column's cell, until finish.
	row   sstable.Row
	paths []byte
	// stamps has, by column, those of a collection whose elements have their own.
	stamps [][]byte
	// begun is set once a record is applied.
	begun bool
	// timestamp is that record's.
	timestamp int64
	// unchecked counts the bytes that were applied since dropLargeBuffers last looked.
	unchecked int
}

func newRowBuilder(columns []*cql.Column, clustering int, now uint32, tombstones bool) *rowBuilder {
	b := &rowBuilder{columns: columns, now: now, tombstones: tombstones, stamps: make([][]byte, len(columns))}
	b.row.Clustering = make([][]byte, clustering)
	b.row.Cells, b.row.Collections = make([]sstable.Cell, len(columns)), make([]sstable.Collection, len(columns))
	b.reset()
	return b
}

func (b *rowBuilder) reset() {
	b.begun, b.row.Liveness = false, absent
	for i := range b.row.Cells {
		b.row.Cells[i].Timestamp = sstable.NoTimestamp
	}
	b.dropLargeBuffers()
}

// lifetime is absent for what has expired.
func (b *rowBuilder) lifetime(s stamp) sstable.Lifetime {
	switch s.ttl {
	case 0:
		return sstable.Lifetime{Timestamp: s.timestamp, Expiry: sstable.Never}
	case expired:
		return absent
	}
	return sstable.Lifetime{Timestamp: s.timestamp, Expiry: b.now + uint32(s.ttl), TTL: uint32(s.ttl)}
}

// apply copies a record's values in, and returns the lifetime of its key.
func (b *rowBuilder) apply(values []byte, s stamp) sstable.Lifetime {
	b.unchecked += len(values)
	if b.begun, b.timestamp = true, s.timestamp; b.mayHaveStamps {
		rest := values
		for range b.columns {
			_, _, rest = nextValue(rest)
		}
		if len(rest) > 0 {
			return b.applyStamped(values, rest, s)
		}
	}
	live := b.lifetime(s)
	for i := range b.columns {
		tag, value, rest := nextValue(values)
		values = rest
		b.set(i, tag, value, live, nil)
	}
	return live
}

// applyStamped takes cells with times of their own, by which the newer of two wins.
func (b *rowBuilder) applyStamped(values, allStamps []byte, s stamp) sstable.Lifetime {
	for i, column := range b.columns {
		tag, value, rest := nextValue(values)
		_, stamps, restOfStamps := nextValue(allStamps)
		values, allStamps = rest, restOfStamps
		own := s
		if len(stamps) > 0 {
			own = newest(stamps)
		}
		if column.Type.MultiCell && len(stamps) > 0 {
			own.ttl = 0
		} else if stamps = nil; own.ttl == expired {
			tag, own.ttl = nullTag, 0
		}
		if own.timestamp >= b.row.Cells[i].Timestamp {
			b.set(i, tag, value, b.lifetime(own), stamps)
		}
	}
	key := b.lifetime(s)
	if len(allStamps) == 0 { // A head has no key.
		return key
	} else if tag, stamps, _ := nextValue(allStamps); tag == nullTag {
		key = absent
	} else if tag != unsetTag {
		key = b.lifetime(decodeStamp(stamps))
	}
	if key.Timestamp < b.row.Liveness.Timestamp {
		return b.row.Liveness
	}
	return key
}

func newest(stamps []byte) stamp {
	s := decodeStamp(stamps)
	for encoded := range slices.Chunk(stamps, stampSize) {
		s.timestamp = max(s.timestamp, decodeStamp(encoded).timestamp)
	}
	return s
}

func (b *rowBuilder) set(i int, tag uint64, value []byte, live sstable.Lifetime, stamps []byte) {
	switch {
	case tag >= valueTag:
		cell := &b.row.Cells[i]
		cell.Lifetime, cell.Value = live, append(cell.Value[:0], value...)
		if b.mayHaveStamps {
			b.stamps[i] = append(b.stamps[i][:0], stamps...)
		}
	case tag == nullTag && b.tombstones:
		cell := &b.row.Cells[i]
		cell.Lifetime, cell.Value = sstable.Lifetime{Timestamp: live.Timestamp, Expiry: b.now}, cell.Value[:0]
	case tag == nullTag:
		b.row.Cells[i].Timestamp = sstable.NoTimestamp
	}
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
			if b.expand(c, column.Type, cell); len(b.stamps[i]) > 0 {
				b.restamp(c, column.Type, b.stamps[i])
			}
		}
		hasCells = hasCells || b.tombstones || len(c.Elements) > 0
	}
	return hasCells
}

func (b *rowBuilder) expand(c *sstable.Collection, t *cql.Type, whole *sstable.Cell) {
	parts := t.Elements(whole.Value)
	c.Elements = slices.Grow(c.Elements, parts.Len)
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

// restamp gives elements their own times. They then add to what the table has, as
// the writes behind them did. A list's items have lost the paths by which they
// would meet their twins there, so they follow a deletion at the newest one's time.
func (b *rowBuilder) restamp(c *sstable.Collection, t *cql.Type, stamps []byte) {
	if own := newest(stamps).timestamp; own != b.timestamp { // Or only the TTLs are their own.
		if c.DeletedAt = sstable.NoTimestamp; t.Kind == cql.List && b.tombstones {
			c.DeletedAt = own
		}
	}
	for i := range c.Elements {
		s := decodeStamp(stamps[i*stampSize:])
		s.timestamp = max(s.timestamp, c.DeletedAt+1)
		c.Elements[i].Lifetime = b.lifetime(s)
	}
	c.Elements = slices.DeleteFunc(c.Elements, func(e sstable.Element) bool { return e.Lifetime == absent })
}

// appendListPath makes a timeuuid that depends on the place alone, so a list
// that is loaded twice at one write time does not double. Its time is in 2010:
// after those that Cassandra gives to prepended items, and before appended ones.
func appendListPath(paths []byte, place int) []byte {
	const in2010 = 0x01df_6d10_0000_0000 // In 100 ns since 1582.
	return cql.AppendTimeUUID(paths, uint64(in2010+place), signBit)
}
