package sstable

import (
	"bytes"
	"fmt"
	"unique"
)

// Replicas that agree hold each row twice or more, and comparing bytes is much
// quicker than decoding them. The copies need not be equal throughout, since
// sizes depend on the row before, and times count from their own SSTable's earliest:
//
//	| flags, clustering | sizes | the row's times | columns and cells |
//	  equal bytes         any     equal values      equal bytes
type twinMatcher struct {
	// layout is the same for scanners that decode the same bytes to the same columns.
	layout unique.Handle[string]
	// head is the flags and clustering of the current row.
	head []byte
}

func layoutOf(header *header, columns []boundColumn) unique.Handle[string] {
	widths := make([]int, len(header.clustering))
	for i, encoding := range header.clustering {
		widths[i] = encoding.width
	}
	return unique.Make(fmt.Sprint(widths, columns))
}

// SkipTwin takes the place of NextRow if the next row is other's current one
// over again, and reports whether it did. It may miss a twin. Both scanners must
// be of one table and in one partition, and other's Row must be valid. This one's then is not.
func (s *Scanner) SkipTwin(other *Scanner) bool {
	head, theirs := other.twins.head, &other.regular
	in := decoder{buf: s.data.unread()}
	if other.Row.Side != At || s.twins.layout != other.twins.layout || !bytes.Equal(in.bytes(uint64(len(head))), head) {
		return false
	}
	body := decoder{buf: in.vintBytes()}
	liveness, deletedAt := s.regular.decodeTimes(&body, head[0])
	if body.short || liveness != other.Row.Liveness || deletedAt != other.Row.DeletedAt ||
		!bytes.Equal(body.buf[body.pos:], theirs.cells) || theirs.cellsHaveTimes && s.regular.epoch != theirs.epoch {
		return false
	}
	s.data.consume(in.pos)
	return true
}
