package parquetwriter

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/format"
)

// maxBoundBytes keeps long strings out of the footer.
const maxBoundBytes = 256

// bounds are a column chunk's least and greatest value. Readers skip chunks by
// them, so a wrong one loses rows, and a doubtful one is left out.
type bounds struct {
	known                  bool
	minInteger, maxInteger int64
	// A NaN spreads to both.
	minFloat, maxFloat float64
	// These are cut one byte past maxBoundBytes, which keeps their order.
	minString, maxString []byte
}

func addIntegers[T int8 | int16 | int32 | int64](b *bounds, values []T) {
	if !b.known {
		b.known, b.minInteger, b.maxInteger = true, math.MaxInt64, math.MinInt64
	}
	least, greatest := b.minInteger, b.maxInteger
	for _, value := range values {
		least, greatest = min(least, int64(value)), max(greatest, int64(value))
	}
	b.minInteger, b.maxInteger = least, greatest
}

func addFloats[T float32 | float64](b *bounds, values []T) {
	if !b.known {
		b.known, b.minFloat, b.maxFloat = true, math.Inf(1), math.Inf(-1)
	}
	for _, value := range values {
		if v := float64(value); !(b.minFloat < v && v < b.maxFloat) {
			b.minFloat, b.maxFloat = min(b.minFloat, v), max(b.maxFloat, v)
		}
	}
}

func (b *bounds) addString(value []byte) {
	// The first byte clears most values.
	if len(value) > 0 && len(b.minString) > 0 && b.minString[0] < value[0] && value[0] < b.maxString[0] {
		return
	}
	value = value[:min(len(value), maxBoundBytes+1)]
	if !b.known || bytes.Compare(value, b.minString) < 0 {
		b.minString = append(b.minString[:0], value...)
	}
	if !b.known || bytes.Compare(value, b.maxString) > 0 {
		b.maxString = append(b.maxString[:0], value...)
	}
	b.known = true
}

func (b *bounds) statistics(physical format.Type) (s format.Statistics) {
	if !b.known || math.IsNaN(b.minFloat) || max(len(b.minString), len(b.maxString)) > maxBoundBytes {
		return s
	}
	// The format asks for the zero that lies further out.
	if b.minFloat == 0 {
		b.minFloat = math.Copysign(0, -1)
	}
	if b.maxFloat == 0 {
		b.maxFloat = 0
	}
	encode := func(integer int64, float float64, text []byte) []byte {
		switch physical {
		case format.Int32:
			return binary.LittleEndian.AppendUint32(nil, uint32(integer))
		case format.Int64:
			return binary.LittleEndian.AppendUint64(nil, uint64(integer))
		case format.Float:
			return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(float)))
		case format.Double:
			return binary.LittleEndian.AppendUint64(nil, math.Float64bits(float))
		}
		return append([]byte{}, text...) // A nil one would be left out.
	}
	return format.Statistics{MinValue: encode(b.minInteger, b.minFloat, b.minString), MaxValue: encode(b.maxInteger, b.maxFloat, b.maxString)}
}
