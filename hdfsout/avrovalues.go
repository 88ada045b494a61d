package hdfsout

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"cassbridge/internal/columnar"
)

// A nullable value starts with its place in the union ["null", type], as a long.
const (
	avroNull    = 0
	avroPresent = 2
)

// avroRecord encodes the fields of a row or a struct, each in a loop for its type, and interleaves them.
type avroRecord struct {
	fields  []*avroField
	parts   []columnar.Part
	records columnar.Strings
}

func newAvroRecord(fields []arrow.Field) *avroRecord {
	r := &avroRecord{parts: make([]columnar.Part, len(fields))}
	for _, field := range fields {
		r.fields = append(r.fields, newAvroField(field))
	}
	return r
}

// encode returns the records [from, to), which are valid until the next call.
func (r *avroRecord) encode(arrayOf func(field int) arrow.Array, from, to int) columnar.Strings {
	for i, field := range r.fields {
		r.parts[i].Values = field.encode(arrayOf(i), from, to)
	}
	r.records.Interleave(r.parts, nil)
	return r.records
}

// avroField encodes one array.
type avroField struct {
	nullable bool
	// item belongs to a list or a map, whose bytes are those of a list of its pairs. record belongs to a struct.
	item   *avroField
	record *avroRecord

	// These are of the call to encode that is under way.
	nulls   columnar.Nulls
	ends    []int
	encoded columnar.Strings
}

func newAvroField(field arrow.Field) *avroField {
	f := &avroField{nullable: field.Nullable}
	switch t := field.Type.(type) {
	case arrow.ListLikeType:
		f.item = newAvroField(t.ElemField())
	case *arrow.StructType:
		f.record = newAvroRecord(t.Fields())
	}
	return f
}

// encode returns the values [from, to), which are valid until the next call.
func (f *avroField) encode(values arrow.Array, from, to int) columnar.Strings {
	data := values.Data()
	f.nulls = columnar.NullsOf(data, from)
	f.ends = f.encoded.Reset(to - from)
	out := f.encoded.Bytes
	switch data.DataType().ID() {
	case arrow.LIST, arrow.MAP:
		out = f.appendLists(out, columnar.Offsets(data, from, to), values.(array.ListLike).ListValues())
	case arrow.STRUCT:
		out = f.appendRecords(out, f.record.encode(values.(*array.Struct).Field, from, to))
	case arrow.STRING, arrow.BINARY:
		out = f.appendStrings(out, columnar.Offsets(data, from, to), columnar.Contents(data))
	case arrow.BOOL:
		out = f.appendBooleans(out, columnar.BooleansOf(data, from))
	case arrow.INT8:
		out = appendAvroIntegers(f, out, columnar.Values[int8](data, from, to))
	case arrow.INT16:
		out = appendAvroIntegers(f, out, columnar.Values[int16](data, from, to))
	case arrow.INT32, arrow.DATE32:
		out = appendAvroIntegers(f, out, columnar.Values[int32](data, from, to))
	case arrow.INT64, arrow.TIMESTAMP:
		out = appendAvroIntegers(f, out, columnar.Values[int64](data, from, to))
	case arrow.FLOAT32:
		out = appendAvroFloats(f, out, columnar.Values[uint32](data, from, to), 4)
	case arrow.FLOAT64:
		out = appendAvroFloats(f, out, columnar.Values[uint64](data, from, to), 8)
	case arrow.DECIMAL128:
		out = f.appendDecimals(out, values.(*array.Decimal128), from)
	}
	f.encoded.Bytes = out
	return f.encoded
}

// begin starts value i, and reports whether there is more to write than that it is null.
func (f *avroField) begin(out []byte, i int) (_ []byte, present bool) {
	switch {
	case !f.nullable:
		return out, true
	case f.nulls.Has(i):
		return append(out, avroNull), false
	}
	return append(out, avroPresent), true
}

func (f *avroField) appendLists(out []byte, offsets []int32, itemArray arrow.Array) []byte {
	first := int(offsets[0])
	items := f.item.encode(itemArray, first, int(offsets[len(offsets)-1]))
	for i := range f.ends {
		var present bool
		if out, present = f.begin(out, i); present {
			start, end := int(offsets[i])-first, int(offsets[i+1])-first
			if start < end {
				out = appendAvroLong(out, int64(end-start))
				out = columnar.Append(out, items.Range(start, end))
			}
			out = append(out, 0) // A list ends with a block of no items.
		}
		f.ends[i] = len(out)
	}
	return out
}

func (f *avroField) appendRecords(out []byte, records columnar.Strings) []byte {
	for i := range f.ends {
		var present bool
		if out, present = f.begin(out, i); present {
			out = columnar.Append(out, records.At(i))
		}
		f.ends[i] = len(out)
	}
	return out
}

func (f *avroField) appendStrings(out []byte, offsets []int32, contents []byte) []byte {
	for i := range f.ends {
		var present bool
		if out, present = f.begin(out, i); present {
			value := contents[offsets[i]:offsets[i+1]]
			out = columnar.Append(appendAvroLong(out, int64(len(value))), value)
		}
		f.ends[i] = len(out)
	}
	return out
}

func (f *avroField) appendBooleans(out []byte, values columnar.Booleans) []byte {
	for i := range f.ends {
		var present bool
		if out, present = f.begin(out, i); present {
			out = append(out, values.At(i))
		}
		f.ends[i] = len(out)
	}
	return out
}

func appendAvroIntegers[T int8 | int16 | int32 | int64](f *avroField, out []byte, values []T) []byte {
	for i, value := range values {
		var present bool
		if out, present = f.begin(out, i); present {
			out = appendAvroLong(out, int64(value))
		}
		f.ends[i] = len(out)
	}
	return out
}

// appendAvroFloats takes the floats' bits, which Avro stores little-endian.
func appendAvroFloats[T uint32 | uint64](f *avroField, out []byte, values []T, size int) []byte {
	for i, value := range values {
		var present bool
		if out, present = f.begin(out, i); present {
			out = binary.LittleEndian.AppendUint64(out, uint64(value))[:len(out)+size]
		}
		f.ends[i] = len(out)
	}
	return out
}

// appendDecimals writes the unscaled values big-endian.
func (f *avroField) appendDecimals(out []byte, values *array.Decimal128, from int) []byte {
	for i := range f.ends {
		var present bool
		if out, present = f.begin(out, i); present {
			value := values.Value(from + i)
			out = appendAvroLong(out, int64(arrow.Decimal128SizeBytes))
			out = binary.BigEndian.AppendUint64(out, uint64(value.HighBits()))
			out = binary.BigEndian.AppendUint64(out, value.LowBits())
		}
		f.ends[i] = len(out)
	}
	return out
}

// appendAvroLong is binary.AppendVarint with no loop. It may overwrite out's spare capacity.
func appendAvroLong(out []byte, n int64) []byte {
	zigzag := uint64(n<<1 ^ n>>63)
	if zigzag >= 1<<56 {
		return binary.AppendVarint(out, n)
	}
	// Each group of seven bits moves to a byte of its own, and all bytes but the last get their high bit.
	spread := zigzag&0x00000000_0fffffff | zigzag&0x00ffffff_f0000000<<4
	spread = spread&0x00003fff_00003fff | spread&0x0fffc000_0fffc000<<2
	spread = spread&0x007f_007f_007f_007f | spread&0x3f80_3f80_3f80_3f80<<1
	lastByte := uint(bits.Len64(spread|1)-1) / 8
	spread |= 0x8080808080808080 & (1<<(8*lastByte&63) - 1)
	return binary.LittleEndian.AppendUint64(out, spread)[:uint(len(out))+lastByte+1]
}
