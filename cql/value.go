package cql

import (
	"encoding/binary"
	"errors"
	"math/big"
	"math/bits"
)

// A value is a []byte in Cassandra's serialization. Nil is null, which differs
// from the empty value that most types allow.

// ErrMalformed marks bytes that are no value of their type.
var ErrMalformed = errors.New("malformed value")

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

// MaxKeySize bounds a partition key, and a row's clustering values taken together.
const MaxKeySize = 1<<16 - 1

// AppendKey is the reverse of SplitKey. The key is valid if it has 1 to MaxKeySize bytes.
func AppendKey(key []byte, components [][]byte) []byte {
	if len(components) == 1 {
		return append(key, components[0]...)
	}
	for _, component := range components {
		key = append(append(binary.BigEndian.AppendUint16(key, uint16(len(component))), component...), 0)
	}
	return key
}

// SplitKey fills components, one per key column, from a partition key. A key
// of several columns is a series of
//
//	| length (2 bytes) | value | 0x00 |
func SplitKey(key []byte, components [][]byte) error {
	if len(components) == 1 {
		components[0] = key
		return nil
	}
	for i := range components {
		if len(key) < 3 {
			return ErrMalformed
		}
		end := 2 + int(binary.BigEndian.Uint16(key))
		if len(key) <= end {
			return ErrMalformed
		}
		components[i], key = key[2:end], key[end+1:]
	}
	if len(key) > 0 {
		return ErrMalformed
	}
	return nil
}

// Elements walks the parts of a frozen value:
//
//	list, set, map    | count (4 bytes) | length (4 bytes) | part | ...
//	tuple, user type  | length (4 bytes; -1 is null) | part | ...
//	vector            | vint length, unless the part's width is fixed | part | ...
//
// A map's keys and values alternate. A tuple or user type may stop early, as
// after a field was added; its missing parts are null.
type Elements struct {
	// Len is the number of parts.
	Len int

	t         *Type
	rest      []byte
	malformed bool
}

// Elements starts on a value that is neither null nor empty.
func (t *Type) Elements(value []byte) Elements {
	e := Elements{t: t, rest: value, Len: len(t.Elems)}
	switch t.Kind {
	case Vector:
		e.Len = t.Dimension
	case List, Set, Map:
		if count := e.take(4); count != nil {
			e.Len *= int(binary.BigEndian.Uint32(count))
		}
	default:
		return e
	}
	if e.Len > len(e.rest) {
		e.Len, e.malformed = 0, true
	}
	return e
}

// Next returns the next part. Call it Len times, then Err.
func (e *Elements) Next() []byte {
	if e.t.Kind == Vector {
		if width := e.t.Elems[0].Width(); width != VariableWidth {
			return e.take(uint64(width))
		}
		length, size := UnsignedVInt(e.rest)
		e.rest, e.malformed = e.rest[size:], e.malformed || size == 0
		return e.take(length)
	}
	if len(e.rest) == 0 && e.t.Kind > Map {
		return nil
	}
	if length := e.take(4); length != nil && length[0] < 0x80 {
		return e.take(uint64(binary.BigEndian.Uint32(length)))
	}
	return nil
}

// Err tells whether the parts made up the value exactly.
func (e *Elements) Err() error {
	if e.malformed || len(e.rest) > 0 {
		return ErrMalformed
	}
	return nil
}

func (e *Elements) take(n uint64) (part []byte) {
	if n > uint64(len(e.rest)) {
		e.rest, e.malformed = nil, true
		return nil
	}
	part, e.rest = e.rest[:n], e.rest[n:]
	return part
}

// AppendElement adds a part, with its length, to a frozen collection or tuple.
func AppendElement(value, part []byte) []byte {
	if part == nil {
		return append(value, 0xff, 0xff, 0xff, 0xff)
	}
	return append(binary.BigEndian.AppendUint32(value, uint32(len(part))), part...)
}

// BigInteger decodes a varint, which is big-endian two's complement.
func BigInteger(value []byte) *big.Int {
	n := new(big.Int).SetBytes(value)
	if len(value) > 0 && value[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n
}

// AppendBigInteger adds a varint in its shortest form, as Java does.
func AppendBigInteger(value []byte, n *big.Int) []byte {
	magnitude, flip := n, byte(0)
	if n.Sign() < 0 {
		magnitude, flip = new(big.Int).Not(n), 0xff
	}
	for _, b := range magnitude.FillBytes(make([]byte, magnitude.BitLen()/8+1)) {
		value = append(value, b^flip)
	}
	return value
}

// SplitDecimal takes a decimal apart. It equals unscaled × 10^-scale.
func SplitDecimal(value []byte) (unscaled []byte, scale int64, err error) {
	if len(value) < 5 {
		return nil, 0, ErrMalformed
	}
	return value[4:], int64(int32(binary.BigEndian.Uint32(value))), nil
}

// SplitDuration decodes a duration's three zigzag vints.
func SplitDuration(value []byte) (months, days, nanoseconds int64, err error) {
	var parts [3]int64
	for i := range parts {
		zigzag, size := UnsignedVInt(value)
		if size == 0 {
			return 0, 0, 0, ErrMalformed
		}
		parts[i], value = int64(zigzag>>1)^-int64(zigzag&1), value[size:]
	}
	if len(value) > 0 || parts[0] != int64(int32(parts[0])) || parts[1] != int64(int32(parts[1])) {
		return 0, 0, 0, ErrMalformed
	}
	return parts[0], parts[1], parts[2], nil
}

// AppendTimeUUID takes a time in 100 ns since 1582, and the UUID's second half.
func AppendTimeUUID(value []byte, time, rest uint64) []byte {
	value = binary.BigEndian.AppendUint64(value, time<<32|time>>32&0xffff<<16|0x1000|time>>48&0xfff)
	return binary.BigEndian.AppendUint64(value, rest)
}
