package columnar

import (
	"math/bits"
	"slices"
)

// Column is some rows of one column, encoded.
type Column struct {
	// Present has the rows that are not null, in order, and Values one string for each of those.
	Present []int32
	Values  Strings
}

// Field is the constant text of a column in a row.
type Field struct {
	// Prefix comes before each value, and before Null, which stands for a missing one.
	Prefix, Null string
}

// Interleaver makes rows of columns. Its work follows the values that are present, which in a sparse
// table are few. Whatever lies between two values of a row is one stretch of the row that is all null:
//
//	all null   {"a":null,"b":null,"c":null}
//	a row      {"a":1,"b":null,"c":3}         from  {"a":  1  ,"b":null,"c":  3  }
type Interleaver struct {
	allNull []byte
	fields  []interleavedField

	// masks has some words for each row, with a bit for each column that is present.
	masks []uint64
	rows  Strings
}

type interleavedField struct {
	prefix []byte
	// Its Null is allNull[nullStart:nullEnd].
	nullStart, nullEnd int
	// bytes has its values, and offsets[next] is where the next starts.
	bytes   []byte
	offsets []int
	next    int
}

// NewInterleaver is for rows that have each of the fields, and then the suffix.
func NewInterleaver(fields []Field, suffix string) *Interleaver {
	z := &Interleaver{}
	for _, field := range fields {
		start := len(z.allNull) + len(field.Prefix)
		prefix := append(make([]byte, 0, shortBytes), field.Prefix...)
		z.fields = append(z.fields, interleavedField{prefix: prefix, nullStart: start, nullEnd: start + len(field.Null)})
		z.allNull = append(z.allNull, field.Prefix+field.Null...)
	}
	z.allNull = slices.Grow(append(z.allNull, suffix...), shortBytes)
	return z
}

// Interleave takes a column for each field. The rows are valid until the next call, and no longer than the columns.
func (z *Interleaver) Interleave(columns []Column, rows int) Strings {
	if len(columns) == 1 && len(columns[0].Present) == rows && z.fields[0].nullEnd-z.fields[0].nullStart == len(z.allNull) {
		return columns[0].Values
	}
	size := rows*len(z.allNull) + shortBytes
	hasNulls := false
	for i := range columns {
		hasNulls = hasNulls || len(columns[i].Present) < rows
		values, field := &columns[i].Values, &z.fields[i]
		field.bytes, field.offsets, field.next = values.Bytes, values.Offsets, 0
		size += len(values.Range(0, values.Len()))
	}
	ends := z.rows.Reset(rows)
	out := slices.Grow(z.rows.Bytes, size)
	if hasNulls {
		z.rows.Bytes = z.appendSparseRows(out, ends, z.fillMasks(columns, rows))
	} else {
		z.rows.Bytes = z.appendFullRows(out, ends)
	}
	return z.rows
}

func (z *Interleaver) appendFullRows(out []byte, ends []int) []byte {
	fields := z.fields
	suffix := z.allNull[fields[len(fields)-1].nullEnd:]
	for row := range ends {
		for i := range fields {
			field := &fields[i]
			if len(field.prefix) > 0 {
				out = Append(out, field.prefix)
			}
			out = Append(out, field.bytes[field.offsets[row]:field.offsets[row+1]])
		}
		if len(suffix) > 0 {
			out = Append(out, suffix)
		}
		ends[row] = len(out)
	}
	return out
}

func (z *Interleaver) fillMasks(columns []Column, rows int) (words int) {
	words = (len(columns) + 63) / 64
	z.masks = slices.Grow(z.masks[:0], rows*words)[:rows*words]
	masks := z.masks
	for word := range words {
		var full uint64
		group := columns[64*word : min(64*word+64, len(columns))]
		for i := range group {
			if len(group[i].Present) == rows {
				full |= 1 << i
			}
		}
		for row := range rows {
			masks[row*words+word] = full
		}
		for i := range group {
			if bit := uint64(1) << i; full&bit == 0 {
				for _, row := range group[i].Present {
					masks[int(row)*words+word] |= bit
				}
			}
		}
	}
	return words
}

func (z *Interleaver) appendSparseRows(out []byte, ends []int, words int) []byte {
	for row := range ends {
		copied := 0
		for word, mask := range z.masks[row*words:][:words] {
			for ; mask != 0; mask &= mask - 1 {
				field := &z.fields[64*word+bits.TrailingZeros64(mask)]
				out = Append(out, z.allNull[copied:field.nullStart])
				out = Append(out, field.bytes[field.offsets[field.next]:field.offsets[field.next+1]])
				field.next++
				copied = field.nullEnd
			}
		}
		out = Append(out, z.allNull[copied:])
		ends[row] = len(out)
	}
	return out
}
