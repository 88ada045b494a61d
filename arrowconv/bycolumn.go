package arrowconv

import (
	"encoding/binary"
	"math"
	"slices"

	"cassbridge/cql"
)

// Values is a table of CQL values, stored row after row.
type Values struct {
	// All has Width values for each row.
	All   [][]byte
	Width int
}

// Rows is the number of rows.
func (v Values) Rows() int { return len(v.All) / v.Width }

// Row returns one row's values.
func (v Values) Row(row int) [][]byte { return v.All[row*v.Width:][:v.Width] }

// AppendRows is Append for many rows, whose first values are the builder's columns. It is several times
// as fast, because it converts a column at a time, in a loop for that column's type.
// With an error it returns the first row that has one.
func (b *Builder) AppendRows(values Values) (failedRow int, err error) {
	for i, c := range b.columns {
		if err := c.appendColumn(values, i); err != nil {
			return b.findFailure(values, err)
		}
	}
	b.rows += values.Rows()
	return 0, nil
}

// findFailure goes through the rows again, one at a time, which spares the quick loops from tracking where they are.
func (b *Builder) findFailure(values Values, cause error) (failedRow int, err error) {
	for _, c := range b.columns {
		c.reset()
	}
	for row := range values.Rows() {
		if err := b.Append(values.Row(row)); err != nil {
			return row, err
		}
	}
	return 0, cause
}

// CheckRows is Check for many rows. With an error it returns the row.
func (check KeyCheck) CheckRows(values Values) (failedRow int, err error) {
	for i := range check {
		column := &check[i]
		var previous []byte
		for at := column.place; at < len(values.All); at += values.Width {
			value := values.All[at]
			if len(value) > 0 && (len(value) == column.plainSize || isSameSlice(value, previous)) {
				continue
			}
			previous = value
			row := at / values.Width
			if err := check[i : i+1].Check(values.Row(row)); err != nil {
				return row, err
			}
		}
	}
	return 0, nil
}

// isSameSlice finds a partition's key in its later rows. The first slice must not be empty.
func isSameSlice(a, b []byte) bool { return len(a) == len(b) && &a[0] == &b[0] }

// appendColumn does what append does, for the value at one place of each row.
func (c *column) appendColumn(values Values, place int) error {
	kind := c.t.Kind
	switch {
	case kind == cql.List || kind == cql.Set || kind == cql.Map || kind == cql.Tuple || kind == cql.UserType:
		return c.appendNested(values, place)
	case kind == cql.Vector:
		return c.appendVectors(values, place)
	}
	all, stride := values.All, values.Width
	// Each loop below stops at a value that it does not know, and leaves that one to append.
	for at := place; at < len(all); at += stride {
		switch {
		case kind == cql.Text || kind == cql.Blob || kind == cql.ASCII:
			at = c.appendStrings(all, at, stride)
		case kind == cql.UUID || kind == cql.TimeUUID:
			at = c.appendUUIDs(all, at, stride)
		case c.width > 0 && c.decimal == nil && kind != cql.Date:
			at = c.appendNumbers(all, at, stride)
		}
		if at >= len(all) {
			break
		}
		if err := c.append(all[at]); err != nil {
			return err
		}
	}
	return nil
}

// grow makes room for n more elements. Up to the size of a batch it takes large steps, where append would
// add a quarter at a time and so allocate five times as much in all.
func grow[T any](buffer []T, n int) []T {
	if cap(buffer)-len(buffer) >= n {
		return buffer
	}
	return slices.Grow(buffer, max(n, min(3*len(buffer), 1<<20)))
}

func rowsFrom(all [][]byte, at, stride int) int { return (len(all) - at + stride - 1) / stride }

// appendNumbers takes nulls, and values whose Arrow form is their bytes reversed. It returns where it stopped.
func (c *column) appendNumbers(all [][]byte, at, stride int) int {
	width := c.width
	c.values = grow(c.values, width*rowsFrom(all, at, stride))
	out, end := c.values[:cap(c.values)], len(c.values)
	row := c.length
	for ; at < len(all); at += stride {
		value := all[at]
		if len(value) != width {
			if value != nil {
				break
			}
			c.nulls = append(c.nulls, row)
			value = zeros[:width]
		}
		switch len(value) {
		case 8:
			binary.LittleEndian.PutUint64(out[end:end+8], binary.BigEndian.Uint64(value))
		case 4:
			binary.LittleEndian.PutUint32(out[end:end+4], binary.BigEndian.Uint32(value))
		case 2:
			binary.LittleEndian.PutUint16(out[end:end+2], binary.BigEndian.Uint16(value))
		case 1:
			out[end] = value[0]
		}
		end += width
		row++
	}
	c.values, c.length = out[:end], row
	return at
}

var zeros [16]byte

// shortString is the size up to which a string is moved as a block of that size, with whatever follows it.
// That takes no call, and no branch on its length.
const shortString = 16

// appendStrings takes values for as long as they fit the buffer. It returns where it stopped.
func (c *column) appendStrings(all [][]byte, at, stride int) int {
	c.offsets = grow(c.offsets, rowsFrom(all, at, stride))
	offsets := c.offsets[:cap(c.offsets)]
	out, end := c.values[:min(cap(c.values), math.MaxInt32)], len(c.values)
	row := c.length
	for ; at < len(all); at += stride {
		value := all[at]
		if end+len(value)+shortString > len(out) {
			break
		}
		switch {
		case len(value) <= shortString && cap(value) >= shortString:
			*(*[shortString]byte)(out[end : end+shortString]) = [shortString]byte(value[:shortString])
		case value == nil:
			c.nulls = append(c.nulls, row)
		default:
			copy(out[end:end+len(value)], value)
		}
		end += len(value)
		row++
		offsets[row] = int32(end)
	}
	c.values, c.offsets, c.length = c.values[:end], offsets[:row+1], row
	if at < len(all) {
		c.values = grow(c.values, len(all[at])+shortString)
	}
	return at
}

const uuidTextSize = 36

// appendUUIDs takes values of the right size. It returns where it stopped.
func (c *column) appendUUIDs(all [][]byte, at, stride int) int {
	rows := rowsFrom(all, at, stride)
	if len(c.values)+rows*uuidTextSize > math.MaxInt32 {
		return at
	}
	out := grow(c.values, rows*uuidTextSize)
	offsets := grow(c.offsets, rows)
	var previous *[16]byte
	var text [uuidTextSize]byte
	for ; at < len(all) && len(all[at]) == 16; at += stride {
		if uuid := (*[16]byte)(all[at]); uuid != previous { // The rows of a partition share its key.
			appendUUID(text[:0], uuid[:])
			previous = uuid
		}
		end := len(out) + uuidTextSize
		*(*[uuidTextSize]byte)(out[len(out):end]) = text
		out = out[:end]
		offsets = append(offsets, int32(end))
	}
	c.values, c.offsets, c.length = out, offsets, len(offsets)-1
	return at
}
