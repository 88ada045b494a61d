package sstable

import (
	"bytes"
	"encoding/binary"
	"math"

	"cassbridge/cql"
)

// MaxHeads is the size of a batch of heads. Thousands of scanners may each hold one.
const MaxHeads = 32

// Head is what a merge needs of a row or bound before it knows whether the cells are wanted.
type Head struct {
	// Prefix keeps the order of the rows: a smaller one means an earlier position, and equal ones decide nothing.
	Prefix uint64
	// EndsBatch is set for the last head of a batch.
	EndsBatch bool

	// flags are the row's, or needsDecoding if the fields below do not tell all.
	flags    byte
	liveness Lifetime
	// These are positions in the window, as in rowExtent.
	clusteringStart, clusteringEnd, cellsStart, end int32
}

const needsDecoding = isBound

// HeadBatch is some successive heads of one partition.
type HeadBatch struct {
	// Heads is empty only if IsLast is set.
	Heads []Head
	// IsLast is set if the partition ends after them.
	IsLast bool
	// PrefixIsExact is set if these heads are whole rows that differ exactly where their prefixes do.
	PrefixIsExact bool
}

// ReadHeads takes the place of NextRow. It reads the next heads of the partition into room, skips the cells, and sets Batch.
// The heads stay valid, and the window stays where it is, until the next call to ReadHeads or NextPartition.
func (s *Scanner) ReadHeads(room *[MaxHeads]Head) error {
	format, batch := &s.clustering, &s.Batch
	s.loaded = -1
	batch.PrefixIsExact = len(format.widths) == 0 || len(format.widths) == 1 && format.integerMask != 0
	batch.Heads = s.readPlainHeads(room[:0])
	if len(batch.Heads) == 0 && !s.atEndOfPartition() {
		found, err := s.readHead(&s.Row, &s.regular, 0)
		if !found {
			batch.IsLast = true
			return err
		}
		// The row may only have been cut off by the end of the window, which has now moved.
		end := s.data.read
		s.data.read = s.extent.clusteringStart - 1
		batch.Heads = s.readPlainHeads(batch.Heads)
		if len(batch.Heads) == 0 {
			s.data.read = end
			batch.Heads = s.readPlainHeads(append(batch.Heads, s.headOfRow()))
		}
	}
	if len(batch.Heads) > 0 {
		batch.Heads[len(batch.Heads)-1].EndsBatch = true
	}
	batch.IsLast = s.atEndOfPartition()
	if batch.IsLast {
		s.data.consume(1)
	}
	if format.first != nil && format.integerMask == 0 {
		s.setPrefixes()
	}
	return nil
}

func (s *Scanner) atEndOfPartition() bool {
	return s.data.read < len(s.data.buf) && s.data.buf[s.data.read] == endOfPartition
}

// headOfRow describes what readHead has just read.
func (s *Scanner) headOfRow() Head {
	e, row := &s.extent, &s.Row
	head := Head{flags: needsDecoding, clusteringStart: int32(e.clusteringStart), clusteringEnd: int32(e.clusteringEnd)}
	switch {
	case len(row.Clustering) == 0 && row.Side == After:
		head.Prefix = math.MaxUint64
	case len(row.Clustering) > 0 && row.Clustering[0] != nil:
		head.Prefix = s.clustering.prefixOf(row.Clustering[0])
	}
	if row.Side != At || len(row.Clustering) > 0 && len(row.Clustering[0]) == 0 {
		s.Batch.PrefixIsExact = false
	}
	s.loaded = 0
	return head
}

// headReach is more than readPlainHeads may look at from the end of a clustering on: five vints, and 8 bytes from the last.
const headReach = 64

// readPlainHeads appends the heads of rows that lie whole in the window, up to the first that is unusual: a bound,
// or a row with a tombstone, an empty clustering value or a vint of 9 bytes. It makes no call, so that it runs in registers.
func (s *Scanner) readPlainHeads(heads []Head) []Head {
	buf, format := s.data.buf, &s.clustering
	for start := s.data.read; len(heads) < cap(heads) && start+headReach < len(buf); {
		flags, at := buf[start], start+1
		if flags&(endOfPartition|isBound|hasDeletion|hasExtendedFlags) != 0 {
			break
		}
		head := &heads[:len(heads)+1][len(heads)]
		head.flags, head.EndsBatch = flags, false
		head.clusteringStart = int32(at)
		head.Prefix = binary.BigEndian.Uint64(buf[at+1:at+9])&format.integerMask ^ format.integerFlip
		if len(format.widths) > 0 {
			if buf[at] != 0 || len(format.widths) > clusteringGroup {
				break
			}
			at++
			if format.fixedSize != cql.VariableWidth {
				at += format.fixedSize
			} else {
				at = skipValues(buf, at, format.widths)
			}
		}
		if at+headReach > len(buf) {
			break
		}
		head.clusteringEnd = int32(at)

		numbers := (*[headReach]byte)(buf[at : at+headReach])
		bodySize, next, extraBytes := shortVInt(numbers, 0)
		end := at + int(next) + int(bodySize)
		next += uint(vintSizes[numbers[next&31]])
		head.liveness = Lifetime{Timestamp: NoTimestamp, Expiry: Never}
		if flags&hasTimestamp != 0 {
			var delta uint64
			var extra uint
			delta, next, extra = shortVInt(numbers, next)
			extraBytes |= extra
			head.liveness.Timestamp = s.regular.timestamp(delta)
			if flags&hasTTL != 0 {
				delta, next, extra = shortVInt(numbers, next)
				extraBytes |= extra
				head.liveness.TTL = s.regular.ttl(delta)
				delta, next, extra = shortVInt(numbers, next)
				extraBytes |= extra
				head.liveness.Expiry = s.regular.expiry(delta)
			}
		}
		at += int(next)
		if extraBytes >= 8 || next > 31 || at > end || end > len(buf) {
			break
		}
		head.cellsStart, head.end = int32(at), int32(end)
		heads = heads[:len(heads)+1]
		start = end
		s.data.read = end
	}
	return heads
}

// setPrefixes is for a first clustering column that is no integer.
func (s *Scanner) setPrefixes() {
	var first [1][]byte
	for i := range s.Batch.Heads {
		if head := &s.Batch.Heads[i]; head.flags != needsDecoding {
			s.clustering.split(s.clusteringOf(head), []int{0}, first[:])
			head.Prefix = s.clustering.prefixOf(first[0])
		}
	}
}

func (s *Scanner) clusteringOf(head *Head) []byte {
	return s.data.buf[head.clusteringStart:head.clusteringEnd]
}

// Load sets all of Row but Cells and Collections from one of the Batch's heads. DecodeCells or a Locator can then read those.
func (s *Scanner) Load(number int) {
	if number == s.loaded {
		return
	}
	s.loaded = number
	head, row := &s.Batch.Heads[number], &s.Row
	if head.flags == needsDecoding {
		end := s.data.read
		s.data.read = int(head.clusteringStart) - 1
		_, _ = s.readHead(row, &s.regular, 0) // It has read these very bytes before.
		s.data.read = end
		return
	}
	s.extent = rowExtent{head.flags, int(head.clusteringStart), int(head.clusteringEnd), int(head.cellsStart), int(head.end)}
	row.Side, row.Shadowable = At, false
	row.Liveness = head.liveness
	row.DeletedAt, row.LocalDeletedAt = NoTimestamp, 0
	row.Clustering = row.Clustering[:len(s.clusteringPlaces)]
	s.clustering.split(s.clusteringOf(head), s.clusteringPlaces, row.Clustering)
}

// HasSameClustering reports whether heads of two scanners of one table are rows whose clustering is stored
// as the same bytes. It may miss some, and rows with other bytes can still compare as equal.
func (s *Scanner) HasSameClustering(number int, other *Scanner, otherNumber int) bool {
	ours, theirs := &s.Batch.Heads[number], &other.Batch.Heads[otherNumber]
	return ours.flags != needsDecoding && theirs.flags != needsDecoding && s.clusteringLayout == other.clusteringLayout &&
		bytes.Equal(s.clusteringOf(ours), other.clusteringOf(theirs))
}
