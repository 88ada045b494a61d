package recordreader

import (
	"cassbridge/sstable"
)

// source is one SSTable's place in the merge.
type source struct {
	*sstable.Scanner
	// number is its place among the merge's sources.
	number  int
	replica int
	// openRange is the range tombstone that is open in this SSTable.
	openRange tombstone
	// tied is the next source that stands at the same position.
	tied       *source
	selections selections
}

// queue orders sources by position. Sources at one position share an entry, so
// pop returns all the versions of a partition or row without comparing again.
type queue struct {
	sources []*source
	// entries are sorted with the first position last. The source just popped
	// tends to go back near it, so little has to move.
	entries []queueEntry
	// compare decides between sources with equal prefixes.
	compare func(a, b *source) int
}

// queueEntry has no pointer, so that it moves without the collector's barriers.
type queueEntry struct {
	prefix uint64
	// first is the number of a source, which leads to the others by tied.
	first int
}

// shortQueue is the length up to which a linear search beats a binary one.
const shortQueue = 12

// push adds a source. A smaller prefix must mean an earlier position.
func (q *queue) push(s *source, prefix uint64) {
	entries := q.entries
	place := len(entries)
	if place <= shortQueue {
		for place > 0 && entries[place-1].prefix < prefix {
			place--
		}
	}
	if len(entries) > shortQueue || place > 0 && entries[place-1].prefix == prefix {
		var isTied bool
		place, isTied = q.search(s, prefix, place)
		if isTied {
			s.tied = q.sources[entries[place].first]
			entries[place].first = s.number
			return
		}
	}
	s.tied = nil
	moving := queueEntry{prefix, s.number}
	for ; place < len(entries); place++ {
		moving, entries[place] = entries[place], moving
	}
	q.entries = append(q.entries, moving)
}

// search finds a source's place among the entries before end. It tries the last of them first, where a tie is likeliest.
func (q *queue) search(s *source, prefix uint64, end int) (place int, isTied bool) {
	low, high := 0, end
	for middle := end - 1; low < high; middle = int(uint(low+high) / 2) {
		entry := q.entries[middle]
		isEarlier := prefix < entry.prefix
		if prefix == entry.prefix {
			order := q.compare(s, q.sources[entry.first])
			if order == 0 {
				return middle, true
			}
			isEarlier = order < 0
		}
		if isEarlier {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, false
}

func (q *queue) isEmpty() bool { return len(q.entries) == 0 }

// pop removes the sources at the first position. It returns one, which leads to the others by tied until it is pushed again.
func (q *queue) pop() *source {
	last := len(q.entries) - 1
	first := q.entries[last].first
	q.entries = q.entries[:last]
	return q.sources[first]
}
