package sstable

import (
	"context"
	"fmt"
	"slices"

	"cassbridge/cql"
)

// maxRowSize bounds one row of one SSTable. Partitions have no bound.
const maxRowSize = 1 << 30

// Scanner reads the partitions of one SSTable that lie in some token ranges.
// It is for one goroutine, and is of no further use after an error.
type Scanner struct {
	// Token, Key and DeletedAt describe the current partition, until the next
	// call to NextPartition.
	Token     int64
	Key       []byte
	DeletedAt int64
	// Static is the partition's static row. It is valid until NextRow is called.
	Static Row
	// Row is valid from one call to NextRow until the next.
	Row Row

	table           *Table
	partitioner     cql.Partitioner
	data            *window
	static, regular rowFormat
	twins           twinMatcher
	// legs[0] is the leg being read, once entered is set.
	legs    []leg
	entered bool
}

// NewScanner starts reading ranges, which must be sorted and must not overlap.
// It holds two to four buffers of up to readSize bytes, the size of one read.
func (t *Table) NewScanner(ctx context.Context, table *cql.Table, ranges []cql.Range, readSize int) (s *Scanner, err error) {
	if !t.header.key.fitsKey(table.PartitionKey) {
		return nil, fmt.Errorf("%s: its partition key does not match the schema of %s", t.header.file.Name(), table)
	} else if !slices.EqualFunc(t.header.clustering, table.Clustering, func(e encoding, c *cql.Column) bool {
		return e.descending == c.Descending && e.fits(c.Type)
	}) {
		return nil, fmt.Errorf("%s: its clustering columns do not match the schema of %s", t.header.file.Name(), table)
	} else if own := t.header.partitioner; own.Class() != table.Partitioner.Class() {
		return nil, fmt.Errorf("%s: it was written under %s, and %s is under %s", t.header.file.Name(), own.Class(), table, table.Partitioner.Class())
	}
	s = &Scanner{table: t, partitioner: table.Partitioner, Token: cql.MinToken}
	s.Row.Clustering = make([][]byte, len(table.Clustering))
	if s.static, err = t.newRowFormat(t.header.static, table.Static, table, &s.Static); err != nil {
		return nil, err
	}
	if s.regular, err = t.newRowFormat(t.header.regular, table.Regular, table, &s.Row); err != nil {
		return nil, err
	}
	s.twins.layout = layoutOf(&t.header, s.regular.columns)
	if s.legs, err = t.planLegs(ctx, s.partitioner, ranges); err != nil {
		return nil, err
	}
	s.data = newWindow(ctx, t.chunks, spansOf(s.legs), readSize)
	return s, nil
}

// Close stops the read-ahead.
func (s *Scanner) Close() { s.data.close() }

// NextPartition moves to the next partition in token order, and returns false
// after the last. The rows of the current one must have been read to their end.
func (s *Scanner) NextPartition() (bool, error) {
	for ; len(s.legs) > 0; s.legs, s.entered = s.legs[1:], false {
		leg := &s.legs[0]
		if !s.entered {
			if err := s.table.enter(s.data, leg); err != nil {
				return false, err
			}
			s.entered = true
		}
		if s.data.position() < leg.end {
			return true, s.readPartitionHeader(leg.tokens)
		}
		if err := s.table.leave(s.data, leg); err != nil {
			return false, err
		}
	}
	return false, nil
}

// readPartitionHeader reads | key length (2 bytes) | key | deletion | static row |.
// The static row is there, if only empty, whenever the header has static columns.
func (s *Scanner) readPartitionHeader(tokens cql.Range) error {
	ok := true
	if err := s.data.decode(func(in *decoder) {
		s.Key = append(s.Key[:0], in.shortBytes()...)
		s.DeletedAt, ok = in.partitionDeletion(s.table.unsignedTimes)
	}); err != nil {
		return err
	}
	token := s.partitioner.Token(s.Key)
	if !ok || token < s.Token || !tokens.Contains(token) {
		return s.data.corruptf("key %.64x, token %d, is not a partition that belongs here", s.Key, token)
	}
	if s.Token = token; len(s.static.columns) == 0 {
		return nil
	}
	_, err := s.readRow(&s.Static, &s.static, isStatic)
	return err
}

// NextRow moves to the partition's next row or range tombstone bound, in
// clustering order, and returns false after the last.
func (s *Scanner) NextRow() (bool, error) { return s.readRow(&s.Row, &s.regular, 0) }

// readRow decodes one of these, or finds the flags that end a partition:
//
//	row         | flags | clustering | body size (vint) | body |
//	static row  | flags | extended flags | body size | body |
//	bound       | flags | kind | value count (2 bytes) | clustering | body size | body |
func (s *Scanner) readRow(row *Row, format *rowFormat, wantExtended byte) (bool, error) {
	for {
		in := decoder{buf: s.data.unread()}
		flags := in.byte()
		if flags == endOfPartition && wantExtended == 0 {
			s.data.consume(1)
			return false, nil
		}
		extended, boundKind, ok := s.table.readRowHead(&in, flags, row)
		s.twins.head = in.buf[:in.pos]
		size := readBodySize(&in, flags, boundKind)
		// Slices of the window go stale when it is filled, so the row is read again.
		if need := uint64(in.pos) + size; ok && (in.short || size > uint64(len(in.buf)-in.pos)) {
			if size > maxRowSize || len(in.buf) > maxRowSize {
				return false, s.data.corruptf("a row is past the limit of %d bytes", maxRowSize)
			}
			if err := s.data.fill(max(int(need), len(in.buf)+1)); err != nil {
				return false, err
			}
			continue
		}
		switch {
		case !ok:
		case extended&^isShadowable != wantExtended:
			return false, s.data.corruptf("a row has the extended flags %#x", extended)
		case flags == isBound:
			ok = format.decodeBound(row, boundKind, in.bytes(size))
		default:
			row.Side, row.Shadowable = At, extended&isShadowable != 0
			ok = flags&(endOfPartition|isBound) == 0 && format.decode(row, flags, in.bytes(size))
		}
		if !ok {
			return false, s.data.corruptf("a row does not match the serialization header")
		} else if name := format.misfitIn(row); name != "" && flags != isBound {
			return false, fmt.Errorf("%s: its column %s does not match the schema", s.table.header.file.Name(), cql.Quote(name))
		}
		s.data.consume(in.pos)
		return true, nil
	}
}

// readRowHead reads from after the flags up to the size of the body.
func (t *Table) readRowHead(in *decoder, flags byte, row *Row) (extended, boundKind byte, ok bool) {
	values := cap(row.Clustering)
	if flags&hasExtendedFlags != 0 {
		if extended = in.byte(); extended&isStatic != 0 {
			values = 0
		}
	} else if flags == isBound {
		boundKind, values = in.byte(), int(in.uint16())
	}
	return extended, boundKind, values <= cap(row.Clustering) && t.readClustering(in, row, values)
}

func readBodySize(in *decoder, flags, boundKind byte) uint64 {
	if size := in.vint(); flags != isBound {
		return size
	}
	return measureBound(in, boundKind)
}

// measureBound goes by the body itself, as Cassandra does. Beside an expiry past 2038, 5.0 states a size that is too small.
func measureBound(in *decoder, kind byte) uint64 {
	start, numbers := in.pos, 3
	if kind == boundaryBefore || kind == boundaryAfter {
		numbers = 5
	}
	for range numbers {
		in.vint()
	}
	size := in.pos - start
	in.pos = start
	return uint64(size)
}

// readClustering reads values in groups of 32. A vint leads each group, with
// two bits per value: the low one for empty, and the high one for null, which
// only compact storage has.
func (t *Table) readClustering(in *decoder, row *Row, values int) bool {
	row.Clustering = row.Clustering[:values]
	var marks uint64
	for i := range values {
		if i%32 == 0 {
			marks = in.vint()
		}
		switch marks & 3 {
		case 0:
			row.Clustering[i] = in.value(t.header.clustering[i].width)
		case 1:
			row.Clustering[i] = in.buf[:0]
		case 2:
			row.Clustering[i] = nil
		default:
			return false
		}
		marks >>= 2
	}
	return true
}
