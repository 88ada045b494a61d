package cql

import (
	"encoding/binary"
	"math/bits"
)

// UnsignedVInt decodes a variable-length integer and returns its size, or zero
// when b is too short. Each leading one-bit of the first byte announces one
// more byte:
//
//	0xxxxxxx
//	10xxxxxx xxxxxxxx
//	11111111 xxxxxxxx (8 bytes)
func UnsignedVInt(b []byte) (value uint64, size int) {
	if len(b) == 0 {
		return 0, 0
	}
	extra := bits.LeadingZeros8(^b[0])
	if len(b) <= extra {
		return 0, 0
	}
	if extra < 8 && len(b) >= 8 {
		return binary.BigEndian.Uint64(b) << extra >> (64 - 8 - 7*extra), extra + 1
	}
	value = uint64(b[0] & (0xff >> extra))
	for _, next := range b[1 : extra+1] {
		value = value<<8 | uint64(next)
	}
	return value, extra + 1
}

// AppendUnsignedVInt is the reverse of UnsignedVInt.
func AppendUnsignedVInt(b []byte, value uint64) []byte {
	if value < 0x80 {
		return append(b, byte(value))
	}
	extra := (bits.Len64(value) - 1) / 7
	if extra >= 8 {
		return binary.BigEndian.AppendUint64(append(b, 0xff), value)
	}
	b = append(b, ^byte(0xff>>extra)|byte(value>>(8*extra)))
	for extra--; extra >= 0; extra-- {
		b = append(b, byte(value>>(8*extra)))
	}
	return b
}

// AppendVInt adds a signed integer, zigzag-coded so that small ones stay short.
func AppendVInt(b []byte, value int64) []byte {
	return AppendUnsignedVInt(b, uint64(value<<1^value>>63))
}
