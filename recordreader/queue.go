package recordreader

import (
	"cassbridge/sstable"
)

// source is one SSTable's place in the merge.
type source struct {
	*sstable.Scanner
	replica    int
	selections selections
	// rangeDeletedAt is the write time of the range tombstone that is open in this SSTable.
	rangeDeletedAt int64
	// tied is the next source that stands at the same position in a queue.
	tied *source
}

// queue orders sources by position. Sources at one position share an entry, so
// pop returns all the versions of a partition or row without comparing again.
type queue struct {
	// entries are sorted with the first position last. The source just popped
	// tends to go back near it, so little has to move.
	entries []queueEntry
	// compare decides between sources with equal prefixes.
	compare func(a, b *source) int
}

type queueEntry struct {
	prefix uint64
	first  *source
}

// push adds a source. A smaller prefix must mean an earlier position.
func (q *queue) push(s *source, prefix uint64) {
	low, high := 0, len(q.entries)
	for low < high {
		middle := int(uint(low+high) / 2)
		entry := &q.entries[middle]
		earlier := prefix < entry.prefix
		if prefix == entry.prefix {
			order := q.compare(s, entry.first)
			if order == 0 {
				s.tied, entry.first = entry.first, s
				return
			}
			earlier = order < 0
		}
		if earlier {
			low = middle + 1
		} else {
			high = middle
		}
	}
	s.tied = nil
	q.entries = append(q.entries, queueEntry{})
	for i := len(q.entries) - 1; i > low; i-- {
		q.entries[i] = q.entries[i-1]
	}
	q.entries[low] = queueEntry{prefix, s}
}

func (q *queue) isEmpty() bool { return len(q.entries) == 0 }

// pop removes the sources at the first position, and puts them in reused.
func (q *queue) pop(reused []*source) []*source {
	last := len(q.entries) - 1
	reused = reused[:0]
	for s := q.entries[last].first; s != nil; s = s.tied {
		reused = append(reused, s)
	}
	q.entries = q.entries[:last]
	return reused
}
