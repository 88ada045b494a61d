package sstable

import (
	"math"

	"cassbridge/cql"
)

func (r *Row) clear() {
	for i := range r.Cells {
		r.Cells[i].Timestamp = NoTimestamp
	}
	for i := range r.Collections {
		c := &r.Collections[i]
		c.DeletedAt, c.Elements = NoTimestamp, c.Elements[:0]
	}
}

// decode reads a row's body, and reports whether that took exactly its bytes.
// Each part is there only if the flags say so, and all numbers are vints:
//
//	| previous row's size | timestamp | TTL, expiry | deletion | missing columns | cells |
func (f *rowFormat) decode(row *Row, flags byte, body []byte) bool {
	in := &decoder{buf: body}
	row.Liveness, row.DeletedAt = f.decodeTimes(in, flags)
	f.cells, f.cellsHaveTimes = body[in.pos:], false
	columns := f.columns
	if flags&hasAllColumns == 0 {
		columns = f.decodeSubset(in)
	}
	if flags&hasAllColumns == 0 || row.Collections != nil {
		row.clear()
	}
	for len(columns) > 0 {
		if columns = decodeInserted(in, row, columns); len(columns) == 0 {
			break
		} else if columns[0].multiCell {
			f.decodeCollection(in, row, &columns[0], flags)
		} else {
			f.decodeCell(in, row, &columns[0])
		}
		columns = columns[1:]
	}
	return !in.short && in.pos == len(body)
}

func (f *rowFormat) decodeTimes(in *decoder, flags byte) (liveness Lifetime, deletedAt int64) {
	in.vint()
	liveness, deletedAt = Lifetime{Timestamp: NoTimestamp, Expiry: Never}, NoTimestamp
	if flags&hasTimestamp != 0 {
		liveness.Timestamp = f.timestamp(in)
		if flags&hasTTL != 0 {
			liveness.TTL = f.ttl(in)
			liveness.Expiry = f.expiry(in)
		}
	}
	if flags&hasDeletion != 0 {
		deletedAt = f.deletion(in)
	}
	return liveness, deletedAt
}

// decodeInserted is a short cut for the commonest cells: small ones that live as their row does. It makes
// no call, so that it runs in registers. It returns the columns from the first that it leaves to decodeCell.
func decodeInserted(in *decoder, row *Row, columns []boundColumn) []boundColumn {
	body, at, cells, live := in.buf, in.pos, row.Cells, row.Liveness
	inserted := byte(cellUsesTimestamp)
	if live.TTL != 0 || live.Expiry != Never {
		inserted |= cellExpiring | cellUsesTTL
	}
	for ; len(columns) > 0 && at+1 < len(body); columns = columns[1:] {
		column := &columns[0]
		start, size := at+1, column.width
		if size == cql.VariableWidth {
			start, size = at+2, int(int8(body[at+1]))
		}
		if body[at] != inserted || column.multiCell || size < 0 || start+size > len(body) || live.Timestamp <= column.droppedAt {
			break
		}
		at = start + size
		cell := &cells[column.slot]
		cell.Lifetime, cell.Value = live, body[start:at]
	}
	in.pos = at
	return columns
}

// decodeCell reads | flags | timestamp | expiry | TTL | value |.
func (f *rowFormat) decodeCell(in *decoder, row *Row, column *boundColumn) {
	cell, cellFlags := &row.Cells[column.slot], in.byte()
	if cell.Lifetime = f.lifetime(in, cellFlags, row); cell.Timestamp <= column.droppedAt {
		cell.Timestamp = NoTimestamp
	}
	if cellFlags&cellEmpty != 0 {
		cell.Value = in.buf[:0]
	} else {
		cell.Value = in.value(column.width)
	}
}

// decodeCollection reads | deletion, if the row's flags say so | count | cells |.
// A cell is | flags | timestamp | expiry | TTL | path | value |, and here the
// value always has a length.
func (f *rowFormat) decodeCollection(in *decoder, row *Row, column *boundColumn, flags byte) {
	collection := &row.Collections[column.slot]
	if flags&hasComplexDeletion != 0 {
		collection.DeletedAt, f.cellsHaveTimes = f.deletion(in), true
	}
	for n := in.vint(); n > 0 && !in.short; n-- {
		cellFlags := in.byte()
		lifetime, path, value := f.lifetime(in, cellFlags, row), in.vintBytes(), in.buf[:0]
		if cellFlags&cellEmpty == 0 {
			value = in.vintBytes()
		}
		if lifetime.Timestamp > column.droppedAt {
			collection.Elements = append(collection.Elements, Element{})
			element := &collection.Elements[len(collection.Elements)-1]
			element.Lifetime, element.Path, element.Value = lifetime, path, value
		}
	}
}

func (f *rowFormat) lifetime(in *decoder, cellFlags byte, row *Row) Lifetime {
	l := row.Liveness
	if cellFlags&cellUsesTimestamp == 0 {
		l.Timestamp, f.cellsHaveTimes = f.timestamp(in), true
	}
	if cellFlags&cellUsesTTL == 0 {
		l.Expiry, l.TTL = Never, 0
		if cellFlags&(cellDeleted|cellExpiring) != 0 {
			l.Expiry, f.cellsHaveTimes = f.expiry(in), true
		}
		if cellFlags&cellExpiring != 0 {
			l.TTL = f.ttl(in)
		}
	}
	return l
}

// decodeSubset returns the columns that a row has. Below 64 columns, a bitmap
// marks the missing ones. From 64 on, the number of missing ones is followed by
// a sorted list: of those present if they are under half, else of those missing.
func (f *rowFormat) decodeSubset(in *decoder) []boundColumn {
	missing, total := in.vint(), uint64(len(f.columns))
	f.subset = f.subset[:0]
	if total < 64 {
		for i := range f.columns {
			if missing>>i&1 == 0 {
				f.subset = append(f.subset, f.columns[i])
			}
		}
		in.short = in.short || missing>>total != 0
		return f.subset
	}
	listed, listsPresent := missing, total-missing < total/2
	if listsPresent {
		listed = total - missing
	}
	var next uint64
	for ; listed > 0; listed-- {
		i := in.vint()
		if in.short = in.short || i < next || i >= total; in.short {
			return nil
		}
		if listsPresent {
			f.subset = append(f.subset, f.columns[i])
		} else {
			f.subset = append(f.subset, f.columns[next:i]...)
		}
		next = i + 1
	}
	if !listsPresent {
		f.subset = append(f.subset, f.columns[next:]...)
	}
	return f.subset
}

// Kinds of bound. A boundary ends one range tombstone and starts the next.
const (
	exclusiveEnd   = 0
	inclusiveStart = 1
	boundaryBefore = 2
	boundaryAfter  = 5
	inclusiveEnd   = 6
	exclusiveStart = 7
)

// decodeBound reads | previous row's size | deletion | second deletion, for a boundary |.
func (f *rowFormat) decodeBound(row *Row, kind byte, body []byte) bool {
	in := &decoder{buf: body}
	in.vint()
	row.DeletedAt = f.deletion(in)
	switch kind {
	case inclusiveStart, exclusiveStart:
	case exclusiveEnd, inclusiveEnd:
		row.DeletedAt = NoTimestamp
	case boundaryBefore, boundaryAfter:
		row.DeletedAt = f.deletion(in)
	default:
		return false
	}
	if row.Side = Before; kind >= boundaryAfter {
		row.Side = After
	}
	return !in.short && in.pos == len(body)
}

func (f *rowFormat) timestamp(in *decoder) int64 { return int64(in.vint()) + f.minTimestamp }

func (f *rowFormat) ttl(in *decoder) uint32 { return uint32(in.vint()) + f.minTTL }

func (f *rowFormat) expiry(in *decoder) uint32 {
	expiry := uint32(in.vint()) + f.minExpiry
	if !f.unsignedTimes && expiry > math.MaxInt32 {
		return Never - 1 // It overflowed when written, and Cassandra 5.0 keeps such a cell.
	}
	return expiry
}

// deletion returns a tombstone's write time. Its local time only decides when
// compaction may drop it.
func (f *rowFormat) deletion(in *decoder) int64 {
	timestamp := f.timestamp(in)
	in.vint()
	return timestamp
}
