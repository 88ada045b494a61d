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
	header        *header
	unsignedTimes bool
	columns       []boundColumn
	// subset is scratch space for the columns of a row that lacks some.
	subset []boundColumn
	// misfit is a column that was dropped, and is in the schema with another type. It must have no cell from after the drop.
	misfit string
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
	f := rowFormat{header: &t.header, unsignedTimes: t.unsignedTimes}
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
			bound.slot, bound.droppedAt, f.misfit = len(current)+1, droppedAt, s.name
		}
		f.columns = append(f.columns, bound)
	}
	slots := len(current) + 1
	if f.misfit != "" {
		slots++
	}
	row.Cells = make([]Cell, slots)
	if slices.ContainsFunc(stored, func(s storedColumn) bool { return s.multiCell }) ||
		slices.ContainsFunc(current, func(c *cql.Column) bool { return c.Type.MultiCell }) {
		row.Collections = make([]Collection, slots)
	}
	row.clear()
	return f, nil
}

// hasMisfit looks in the last slot, which is the misfits'.
func (f *rowFormat) hasMisfit(row *Row) bool {
	last := len(row.Cells) - 1
	return f.misfit != "" && (row.Cells[last].Timestamp != NoTimestamp || row.Collections != nil && len(row.Collections[last].Elements) > 0)
}

func (r *Row) clear() {
	r.DeletedAt, r.Liveness = NoTimestamp, Lifetime{Timestamp: NoTimestamp, Expiry: Never}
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
	in.vint()
	row.clear()
	if flags&hasTimestamp != 0 {
		row.Liveness.Timestamp = f.timestamp(in)
		if flags&hasTTL != 0 {
			row.Liveness.TTL = f.ttl(in)
			row.Liveness.Expiry = f.expiry(in)
		}
	}
	if flags&hasDeletion != 0 {
		row.DeletedAt = f.deletion(in)
	}
	columns := f.columns
	if flags&hasAllColumns == 0 {
		columns = f.decodeSubset(in)
	}
	for i := range columns {
		column := &columns[i]
		if column.multiCell {
			f.decodeCollection(in, row, column, flags)
			continue
		}
		cell := &row.Cells[column.slot]
		cellFlags := in.byte()
		if cellFlags == cellUsesTimestamp { // As a plain INSERT writes it.
			cell.Lifetime = Lifetime{Timestamp: row.Liveness.Timestamp, Expiry: Never}
		} else {
			cell.Lifetime = f.lifetime(in, cellFlags, row)
		}
		if cellFlags&cellEmpty != 0 {
			cell.Value = body[:0]
		} else {
			cell.Value = in.value(column.width)
		}
		if cell.Timestamp <= column.droppedAt {
			cell.Timestamp = NoTimestamp
		}
	}
	return !in.short && in.pos == len(body)
}

// decodeCollection reads | deletion, if the row's flags say so | count | cells |.
// A cell is | flags | timestamp | expiry | TTL | path | value |, and here the
// value always has a length.
func (f *rowFormat) decodeCollection(in *decoder, row *Row, column *boundColumn, flags byte) {
	collection := &row.Collections[column.slot]
	if flags&hasComplexDeletion != 0 {
		collection.DeletedAt = f.deletion(in)
	}
	for n := in.vint(); n > 0 && !in.short; n-- {
		cellFlags := in.byte()
		element := Element{Cell: Cell{Lifetime: f.lifetime(in, cellFlags, row), Value: in.buf[:0]}}
		element.Path = in.vintBytes()
		if cellFlags&cellEmpty == 0 {
			element.Value = in.vintBytes()
		}
		if element.Timestamp > column.droppedAt {
			collection.Elements = append(collection.Elements, element)
		}
	}
}

func (f *rowFormat) lifetime(in *decoder, cellFlags byte, row *Row) Lifetime {
	l := row.Liveness
	if cellFlags&cellUsesTimestamp == 0 {
		l.Timestamp = f.timestamp(in)
	}
	if cellFlags&cellUsesTTL == 0 {
		l.Expiry, l.TTL = Never, 0
		if cellFlags&(cellDeleted|cellExpiring) != 0 {
			l.Expiry = f.expiry(in)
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

func (f *rowFormat) timestamp(in *decoder) int64 { return int64(in.vint()) + f.header.minTimestamp }

func (f *rowFormat) ttl(in *decoder) uint32 { return uint32(in.vint()) + f.header.minTTL }

func (f *rowFormat) expiry(in *decoder) uint32 {
	expiry := uint32(in.vint()) + f.header.minExpiry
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
