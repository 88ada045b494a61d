package sstable

import (
	"fmt"
	"math"
	"slices"

	"cassbridge/cql"
)

// Flags of a row or bound.
const (
	endOfPartition     = 0x01
	isBound            = 0x02
	hasTimestamp       = 0x04
	hasTTL             = 0x08
	hasDeletion        = 0x10
	hasAllColumns      = 0x20
	hasComplexDeletion = 0x40
	hasExtendedFlags   = 0x80

	// In the extended flags.
	isStatic     = 0x01
	isShadowable = 0x02
)

// Flags of a cell.
const (
	cellDeleted       = 0x01
	cellExpiring      = 0x02
	cellEmpty         = 0x04
	cellUsesTimestamp = 0x08
	cellUsesTTL       = 0x10
)

// rowFormat decodes the bodies of one SSTable's static or regular rows into the
// columns of the current schema.
type rowFormat struct {
	epoch
	columns []boundColumn
	// subset is scratch space for the columns of a row that lacks some.
	subset []boundColumn
	// misfits were dropped, and are in the schema with another type. They must have no cell from after the drop.
	// Theirs are the last slots.
	misfits []string

	// cells is what followed the times of the last row, and cellsHaveTimes whether it depends on the epoch.
	cells          []byte
	cellsHaveTimes bool
}

// epoch is what an SSTable's times count from.
type epoch struct {
	minTimestamp      int64
	minTTL, minExpiry uint32
	unsignedTimes     bool
}

type boundColumn struct {
	width     int
	multiCell bool
	// slot is the column's Index in the table. A dropped column has a spare slot past those.
	slot int
	// Cells written up to droppedAt are hidden.
	droppedAt int64
}

// newRowFormat matches the stored columns with the table's, and sizes row to hold them.
func (t *Table) newRowFormat(stored []storedColumn, current []*cql.Column, table *cql.Table, row *Row) (rowFormat, error) {
	f := rowFormat{epoch: epoch{t.header.minTimestamp, t.header.minTTL, t.header.minExpiry, t.unsignedTimes}}
	byName := make(map[string]*cql.Column, len(current))
	for _, column := range current {
		byName[column.Name] = column
	}
	for _, s := range stored {
		bound := boundColumn{width: s.width, multiCell: s.multiCell, slot: len(current), droppedAt: math.MaxInt64}
		droppedAt, wasDropped := table.Schema.DroppedAt[s.name]
		if !wasDropped {
			droppedAt = NoTimestamp
		}
		column := byName[s.name]
		if s.stored.Kind == cql.UserType && s.multiCell && t.descriptor.isBefore40() { // 3.0 does not say that it is frozen, as all then were.
			bound.multiCell = column != nil && column.Type.MultiCell
		}
		if column != nil && column.Type.MultiCell == bound.multiCell && s.fits(column.Type) {
			bound.slot, bound.droppedAt = column.Index, droppedAt
		} else if !wasDropped {
			return f, fmt.Errorf("%s: its column %s does not match the schema of %s", t.header.file.Name(), cql.Quote(s.name), table)
		} else if column != nil {
			f.misfits = append(f.misfits, s.name)
			bound.slot, bound.droppedAt = len(current)+len(f.misfits), droppedAt
		}
		f.columns = append(f.columns, bound)
	}
	slots := len(current) + 1 + len(f.misfits)
	row.Cells = make([]Cell, slots)
	if slices.ContainsFunc(stored, func(s storedColumn) bool { return s.multiCell }) ||
		slices.ContainsFunc(current, func(c *cql.Column) bool { return c.Type.MultiCell }) {
		row.Collections = make([]Collection, slots)
	}
	row.DeletedAt, row.Liveness = NoTimestamp, Lifetime{Timestamp: NoTimestamp, Expiry: Never}
	row.clear()
	return f, nil
}

// misfitIn returns the name of one that a row has, or nothing.
func (f *rowFormat) misfitIn(row *Row) string {
	for i, name := range f.misfits {
		slot := len(row.Cells) - len(f.misfits) + i
		if row.Cells[slot].Timestamp != NoTimestamp || row.Collections != nil && len(row.Collections[slot].Elements) > 0 {
			return name
		}
	}
	return ""
}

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
