package sstable

import (
	"encoding/binary"
	"math"

	"cassbridge/cql"
)

// encoder builds the small components, as Java's DataOutput would.
type encoder []byte

func (e *encoder) bytes(values ...byte) { *e = append(*e, values...) }

func (e *encoder) uint32(values ...uint32) {
	for _, value := range values {
		*e = binary.BigEndian.AppendUint32(*e, value)
	}
}

func (e *encoder) int64(values ...int64) {
	for _, value := range values {
		*e = binary.BigEndian.AppendUint64(*e, uint64(value))
	}
}

func (e *encoder) float64(value float64) { e.int64(int64(math.Float64bits(value))) }

func (e *encoder) vint(value uint64) { *e = cql.AppendUnsignedVInt(*e, value) }

func (e *encoder) vintBytes(value []byte) { *e = appendVIntBytes(*e, value) }

func (e *encoder) shortBytes(value []byte) {
	*e = append(binary.BigEndian.AppendUint16(*e, uint16(len(value))), value...)
}

func (e *encoder) longBytes(value []byte) {
	e.uint32(uint32(len(value)))
	e.bytes(value...)
}
