package parquetwriter

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// validRuns yields each stretch [from, to) of an array that has no nulls.
func validRuns(data arrow.ArrayData) iter.Seq2[int, int] {
	validity, length := validityOf(data), data.Len()
	return func(yield func(from, to int) bool) {
		from := 0
		for i := 0; validity != nil && i < length; i++ {
			if bitutil.BitIsNotSet(validity, i) {
				if from < i && !yield(from, i) {
					return
				}
				from = i + 1
			}
		}
		if from < length {
			yield(from, length)
		}
	}
}

func stringBuffers(data arrow.ArrayData) (offsets []int32, contents []byte) {
	return arrow.Int32Traits.CastFromBytes(data.Buffers()[1].Bytes()), data.Buffers()[2].Bytes()
}

// appendPlain adds an array's values, without its nulls, in Parquet's plain
// encoding. A boolean takes a byte until appendPacked.
func appendPlain(plain []byte, data arrow.ArrayData, b *bounds) []byte {
	buffer := data.Buffers()[1].Bytes()
	for from, to := range validRuns(data) {
		switch data.DataType().ID() {
		case arrow.STRING, arrow.BINARY:
			offsets, contents := stringBuffers(data)
			plain = appendStrings(plain, offsets[from:to+1], contents, b)
		case arrow.INT8:
			plain = appendWidened(plain, arrow.GetData[int8](buffer)[from:to], b)
		case arrow.INT16:
			plain = appendWidened(plain, arrow.GetData[int16](buffer)[from:to], b)
		case arrow.INT32, arrow.DATE32:
			addIntegers(b, arrow.GetData[int32](buffer)[from:to])
			plain = append(plain, buffer[4*from:4*to]...)
		case arrow.INT64, arrow.TIMESTAMP:
			addIntegers(b, arrow.GetData[int64](buffer)[from:to])
			plain = append(plain, buffer[8*from:8*to]...)
		case arrow.FLOAT32:
			addFloats(b, arrow.GetData[float32](buffer)[from:to])
			plain = append(plain, buffer[4*from:4*to]...)
		case arrow.FLOAT64:
			addFloats(b, arrow.GetData[float64](buffer)[from:to])
			plain = append(plain, buffer[8*from:8*to]...)
		case arrow.BOOL:
			for i := from; i < to; i++ {
				plain = append(plain, buffer[i>>3]>>(i&7)&1)
			}
		case arrow.DECIMAL128: // Big-endian, unlike the rest.
			for i := from; i < to; i++ {
				plain = binary.BigEndian.AppendUint64(plain, binary.LittleEndian.Uint64(buffer[16*i+8:]))
				plain = binary.BigEndian.AppendUint64(plain, binary.LittleEndian.Uint64(buffer[16*i:]))
			}
		}
	}
	return plain
}

func appendStrings(plain []byte, offsets []int32, contents []byte, b *bounds) []byte {
	for i, end := range offsets[1:] {
		value := contents[offsets[i]:end]
		plain = append(binary.LittleEndian.AppendUint32(plain, uint32(len(value))), value...)
		b.addString(value)
	}
	return plain
}

func appendWidened[T int8 | int16](plain []byte, values []T, b *bounds) []byte {
	addIntegers(b, values)
	for _, value := range values {
		plain = binary.LittleEndian.AppendUint32(plain, uint32(int32(value)))
	}
	return plain
}

func appendPacked(page, booleans []byte) []byte {
	for eight := range slices.Chunk(booleans, 8) {
		var packed byte
		for i, bit := range eight {
			packed |= bit << i
		}
		page = append(page, packed)
	}
	return page
}
