package recordwriter

import (
	"cmp"
	"encoding/binary"

	"cassbridge/cql"
)

// A record is a row on its way through the sort:
//
//	| token (8 bytes) | sequence (8) | write time (8) | TTL (4) | key length (2) | key | kind | values |
//
// The token's sign is flipped, so that it sorts as unsigned. The write time and
// TTL are there only if a column gives either. A head has the static values of
// a row, and sorts first in its partition. A row has the clustering values and
// then the regular ones. Each value follows a vint, its tag. Where the input has
// write times or TTLs for single cells, one more value follows for each of those
// columns, and then for a row's key: the write time and TTL of each of its cells.
const (
	headKind = 0
	rowKind  = 1

	unsetTag = 0
	nullTag  = 1
	// valueTag is that of an empty value. A longer one adds its length.
	valueTag = 2

	sequenceOffset = 8
	stampOffset    = 16
	stampSize      = 12
	signBit        = 1 << 63
)

// stamp is when a row is written, and for how long.
type stamp struct{ timestamp, ttl int64 }

// expired is the TTL of a cell that has run out since it was dumped.
const expired = -1

func (s stamp) appendTo(record []byte) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(record, uint64(s.timestamp)), uint32(s.ttl))
}

func decodeStamp(encoded []byte) stamp {
	return stamp{int64(binary.BigEndian.Uint64(encoded)), int64(int32(binary.BigEndian.Uint32(encoded[8:])))}
}

type layout struct {
	table *cql.Table
	// defaults is every row's stamp, unless each has its own.
	defaults  stamp
	hasStamps bool
}

func newLayout(o Options) *layout {
	l := &layout{
		table: o.Table, defaults: stamp{o.Clock.UnixMicro(), int64(o.Storage.DefaultTTL)},
		hasStamps: o.TTL.Column != "" || o.Timestamp.Column != "",
	}
	if o.Timestamp.Constant != nil {
		l.defaults.timestamp = *o.Timestamp.Constant
	}
	if o.TTL.Constant != nil {
		l.defaults.ttl = *o.TTL.Constant
	}
	return l
}

// appendStart writes a record up to its kind.
func (l *layout) appendStart(record, key []byte, sequence uint64, s stamp) []byte {
	record = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(record, uint64(l.table.Partitioner.Token(key))^signBit), sequence)
	if l.hasStamps {
		record = s.appendTo(record)
	}
	return append(binary.BigEndian.AppendUint16(record, uint16(len(key))), key...)
}

func tokenOf(record []byte) int64 { return int64(binary.BigEndian.Uint64(record) ^ signBit) }

func (l *layout) stampOf(record []byte) stamp {
	if !l.hasStamps {
		return l.defaults
	}
	return decodeStamp(record[stampOffset:])
}

func (l *layout) split(record []byte) (key []byte, kind byte, values []byte) {
	if record = record[stampOffset:]; l.hasStamps {
		record = record[stampSize:]
	}
	end := 2 + int(binary.BigEndian.Uint16(record))
	return record[2:end], record[end], record[end+1:]
}

func nextValue(values []byte) (tag uint64, value, rest []byte) {
	tag, size := uint64(values[0]), 1
	if tag >= 0x80 {
		tag, size = cql.UnsignedVInt(values)
	}
	if tag < valueTag {
		return tag, nil, values[size:]
	}
	end := size + int(tag-valueTag)
	return tag, values[size:end], values[end:]
}

// compare orders records of one token: by key, kind and clustering, and then
// from the write that loses to the one that wins.
func (l *layout) compare(a, b []byte) int {
	keyA, kindA, valuesA := l.split(a)
	keyB, kindB, valuesB := l.split(b)
	if order := cmp.Or(l.table.Partitioner.CompareTied(keyA, keyB), int(kindA)-int(kindB)); order != 0 {
		return order
	}
	for i := 0; kindA == rowKind && i < len(l.table.Clustering); i++ {
		var x, y []byte
		_, x, valuesA = nextValue(valuesA)
		_, y, valuesB = nextValue(valuesB)
		if order := l.table.Clustering[i].Compare(x, y); order != 0 {
			return order
		}
	}
	return cmp.Or(
		cmp.Compare(l.stampOf(a).timestamp, l.stampOf(b).timestamp),
		cmp.Compare(binary.BigEndian.Uint64(a[sequenceOffset:]), binary.BigEndian.Uint64(b[sequenceOffset:])),
	)
}
