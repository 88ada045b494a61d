package recordwriter

import (
	"bytes"
	"cmp"
	"encoding/binary"
)

// groupBytes is the size at which a group takes no more rows. It keeps a row's size within its two bytes.
const groupBytes = 16 << 10

// group is the record that an Input is filling. Most input has a partition's rows together and in clustering
// order. Such rows share a record, and so are hashed, sorted and merged once for all, and their key is stored once.
//
// The rows of a group strictly ascend, and no other row comes between them in the input. So
// the group's sequence orders each of them rightly against a row elsewhere that has the same key.
type group struct {
	record []byte
	rows   int
	// window is the compaction window of all its rows, if the table has those.
	window int64
	// lastRow is where the last row starts in the record, and lastClustering has its clustering values.
	lastRow        int
	lastClustering [][]byte
}

// addToGroup puts the current row into the open group, or into a new one.
func (in *Input) addToGroup(sequence uint64, s stamp) error {
	g, layout := &in.group, in.writer.layout
	window := in.windowOf(in.times.regular, s)
	if in.continuesGroup(window) {
		binary.BigEndian.PutUint16(g.record[g.lastRow:], uint16(len(g.record)-g.lastRow))
	} else {
		if err := in.endGroup(); err != nil {
			return err
		}
		g.record = layout.appendStart(g.record[:0], in.keyBytes, sequence, rowKind)
		g.window = window
		if err := in.putWindow(g.record, window); err != nil {
			return err
		}
	}

	g.rows++
	g.lastRow = len(g.record)
	record := layout.appendRowStart(g.record, s)
	for i := range in.clustering {
		record = appendValues(record, in.clustering[i:i+1])
		g.lastClustering[i] = record[len(record)-len(in.clustering[i].value):]
	}
	record = appendValues(record, in.regular)
	g.record = in.times.appendStamps(record, in.times.regular)
	if len(g.record) >= groupBytes {
		return in.endGroup()
	}
	return nil
}

// continuesGroup reports whether the current row is in the open group's partition and window, and after its last row.
func (in *Input) continuesGroup(window int64) bool {
	g, layout := &in.group, in.writer.layout
	if g.rows == 0 || window != g.window || len(in.clustering) == 0 {
		return false
	}
	if key, _, _ := splitRecord(layout.withoutWindow(g.record)); !bytes.Equal(key, in.keyBytes) {
		return false
	}
	for i, column := range layout.table.Clustering {
		if order := column.Compare(g.lastClustering[i], in.clustering[i].value); order != 0 {
			return order < 0
		}
	}
	return false
}

// endGroup gives the open group, if there is one, to the sort.
func (in *Input) endGroup() error {
	rows := in.group.rows
	in.group.rows = 0
	switch rows {
	case 0:
		return nil
	case 1:
		return in.buffer.Add(in.group.record)
	}
	return in.buffer.AddGroup(in.group.record)
}

// cut is externalsort.Options.Cut.
func (l *layout) cut(dst, record, following []byte) (start, rest []byte) {
	own, other := l.withoutWindow(record), l.withoutWindow(following)
	key, _, rows := splitRecord(own)
	headerSize := len(record) - len(rows)
	if _, rows = nextRow(rows); len(rows) == 0 {
		return nil, nil
	}
	otherKey, _, otherRows := splitRecord(other)
	if !bytes.Equal(key, otherKey) {
		return nil, nil
	}
	tieOrder := cmp.Compare(sequenceOf(own), sequenceOf(other))
	for len(rows) > 0 {
		row, laterRows := nextRow(rows)
		if cmp.Or(l.compareRows(rowKind, row, otherRows[rowSizeSize:]), tieOrder) > 0 {
			at := len(record) - len(rows)
			start = append(dst, record[:at]...)
			rest = record[at-headerSize:]
			copy(rest, record[:headerSize])
			return start, rest
		}
		rows = laterRows
	}
	return nil, nil
}
