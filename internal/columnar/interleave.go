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
		z.fields = append(z.fields, interleavedField{nullStart: start, nullEnd: start + len(field.Null)})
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
	for i := range columns {
		values, field := &columns[i].Values, &z.fields[i]
		field.bytes, field.offsets, field.next = values.Bytes, values.Offsets, 0
		size += len(values.Range(0, values.Len()))
	}
	words := z.fillMasks(columns, rows)
	ends := z.rows.Reset(rows)
	out := slices.Grow(z.rows.Bytes, size)
	for row := range ends {
		out = z.appendRow(out, z.masks[row*words:][:words])
		ends[row] = len(out)
	}
	z.rows.Bytes = out
	return z.rows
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

func (z *Interleaver) appendRow(out []byte, masks []uint64) []byte {
	copied := 0
	for word, mask := range masks {
		for ; mask != 0; mask &= mask - 1 {
			field := &z.fields[64*word+bits.TrailingZeros64(mask)]
			out = Append(out, z.allNull[copied:field.nullStart])
			out = Append(out, field.bytes[field.offsets[field.next]:field.offsets[field.next+1]])
			field.next++
			copied = field.nullEnd
		}
	}
	return Append(out, z.allNull[copied:])
}
