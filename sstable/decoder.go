package sstable

import (
	"encoding/binary"

	"cassbridge/cql"
)

// decoder reads big-endian fields from a buffer. Past the end it returns zeros
// and sets short, so that callers check once and not after every field.
type decoder struct {
	buf   []byte
	pos   int
	short bool
}

// bytes returns the next n bytes without copying them.
func (d *decoder) bytes(n uint64) []byte {
	if n > uint64(len(d.buf)-d.pos) {
		d.pos, d.short = len(d.buf), true
		return nil
	}
	d.pos += int(n)
	return d.buf[d.pos-int(n) : d.pos]
}

func (d *decoder) byte() byte {
	if d.pos >= len(d.buf) {
		d.short = true
		return 0
	}
	d.pos++
	return d.buf[d.pos-1]
}

func (d *decoder) uint16() uint16 {
	if b := d.bytes(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (d *decoder) uint32() uint32 {
	if b := d.bytes(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (d *decoder) uint64() uint64 {
	if b := d.bytes(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (d *decoder) vint() uint64 {
	if d.pos < len(d.buf) && d.buf[d.pos] < 0x80 {
		d.pos++
		return uint64(d.buf[d.pos-1])
	}
	if value, next := vintAt(d.buf, d.pos); next <= len(d.buf) {
		d.pos = next
		return value
	}
	value, size := cql.UnsignedVInt(d.buf[d.pos:])
	if size == 0 {
		d.pos, d.short = len(d.buf), true
	}
	d.pos += size
	return value
}

func (d *decoder) shortBytes() []byte { return d.bytes(uint64(d.uint16())) }

func (d *decoder) vintBytes() []byte { return d.bytes(d.vint()) }

// value reads a value of a fixed width, or of cql.VariableWidth.
func (d *decoder) value(width int) []byte {
	if width == cql.VariableWidth {
		return d.bytes(d.vint())
	}
	return d.bytes(uint64(width))
}

// partitionDeletion reads the write time and the local time of a partition's tombstone.
//
//	na, nb  | local time (4 bytes) | write time (8 bytes) |
//	oa      | write time (8 bytes) | local time (4 bytes) |   or | 0x80 | for none
func (d *decoder) partitionDeletion(unsignedTimes bool) (timestamp int64, localTime uint32, ok bool) {
	switch {
	case !unsignedTimes:
		localTime = d.uint32()
		timestamp = int64(d.uint64())
	case d.pos < len(d.buf) && d.buf[d.pos] >= 0x80:
		return NoTimestamp, 0, d.byte() == 0x80
	default:
		timestamp = int64(d.uint64())
		localTime = d.uint32()
	}
	if timestamp == NoTimestamp {
		return NoTimestamp, 0, true
	}
	return timestamp, localTime, true
}
