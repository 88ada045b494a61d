package externalsort

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
)

const (
	slabSize = 1 << 20
	// A place is a slab's number and an offset in it, in units of alignment, in 32 bits.
	alignment  = 4
	offsetBits = 18
	mostSlabs  = 1 << (32 - offsetBits)
	lengthSize = 4

	// entryMemory is what sorting takes for each record, and groupMemory what it may take besides for a group.
	entryMemory = 8
	groupMemory = 32

	// A buffer with a limit of at least roomyLimit allocates slabsAtOnce slabs in one piece, for the sake of huge pages.
	roomyLimit  = 128 << 20
	slabsAtOnce = 16

	// The first partialSpills of a buffer with a limit of at least partialSpillLimit write only a quarter of it.
	// Input that is a little larger than the memory so stays mostly in memory. Later runs are as long as they can be.
	partialSpills     = 8
	partialSpillLimit = 32 << 20
)

// Buffer takes one goroutine's records. They stay where they were put, each
// after its length, in slabs that hold no pointers and are used again.
type Buffer struct {
	// mu lets another goroutine shrink the buffer.
	mu      sync.Mutex
	limit   int64
	options *Options
	spill   runWriter
	runs    []*run

	// The first filled slabs hold records. A record that is larger than a slab gets its own.
	slabs  []slab
	filled int
	// These are the sums over the filled slabs.
	slabBytes       int64
	records, groups int

	// bucketBytes and largest are of all records so far, also the spilled ones.
	bucketBytes [buckets]int64
	largest     int64
	// order has each record's first four bytes above its place, which makes most of the sort one of integers.
	order []uint64
}

type slab struct {
	bytes           []byte
	records, groups int
}

// storedSize is what a record takes in a slab.
func storedSize(length int) int { return (lengthSize + length + alignment - 1) &^ (alignment - 1) }

// Add copies a record in.
func (b *Buffer) Add(record []byte) error { return b.add(record, 0) }

// AddGroup copies in a record that Options.Cut may cut.
func (b *Buffer) AddGroup(record []byte) error { return b.add(record, 1) }

func (b *Buffer) add(record []byte, groups int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bucketBytes[record[0]] += int64(len(record))
	b.largest = max(b.largest, int64(len(record)))
	size := storedSize(len(record))
	if size > slabSize && int64(size) > b.limit { // It is a run of its own, and needs no copy.
		if err := b.spill.add(record); err != nil {
			return err
		}
		return b.finishRun()
	}
	if b.filled == 0 || len(b.slabs[b.filled-1].bytes)+size > slabSize {
		if err := b.nextSlab(max(size, slabSize)); err != nil {
			return err
		}
	}

	last := &b.slabs[b.filled-1]
	start := len(last.bytes)
	last.bytes = last.bytes[:start+size]
	binary.LittleEndian.PutUint32(last.bytes[start:], uint32(len(record)))
	copy(last.bytes[start+lengthSize:], record)
	last.records++
	last.groups += groups
	b.records++
	b.groups += groups
	return nil
}

// memory is what the records take, with what it takes to sort them.
func (b *Buffer) memory() int64 {
	return b.slabBytes + entryMemory*int64(max(b.records, cap(b.order))) + groupMemory*int64(b.groups)
}

func (b *Buffer) nextSlab(size int) error {
	if b.filled == mostSlabs || b.memory()+int64(size) > b.limit {
		keep := 0
		if size == slabSize && len(b.runs) < partialSpills && b.limit >= partialSpillLimit {
			keep = b.filled * 3 / 4
		}
		if err := b.spillFrom(keep); err != nil {
			return err
		}
	}
	if size > slabSize { // Spare slabs make way for it.
		keep := max(b.filled, len(b.slabs)-size/slabSize-1)
		b.slabs = slices.Delete(b.slabs, keep, len(b.slabs))
		b.slabs = slices.Insert(b.slabs, b.filled, slab{bytes: make([]byte, 0, size)})
	}
	if b.filled == len(b.slabs) {
		b.allocateSlabs()
	}
	b.filled++
	b.slabBytes += int64(size)
	return nil
}

// allocateSlabs adds spare ones. Page faults cost more than the sort does, so a large buffer asks for huge pages.
func (b *Buffer) allocateSlabs() {
	const pieceSize = slabsAtOnce * slabSize
	if b.limit < roomyLimit || b.filled < slabsAtOnce || b.memory()+pieceSize > b.limit {
		b.slabs = append(b.slabs, slab{bytes: make([]byte, 0, slabSize)})
		return
	}
	piece := make([]byte, pieceSize)
	preferHugePages(piece)
	for bytes := range slices.Chunk(piece, slabSize) {
		b.slabs = append(b.slabs, slab{bytes: bytes[:0]})
	}
}

// shrink lowers the limit, and gives up the memory above it at once.
func (b *Buffer) shrink(limit int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = min(b.limit, limit)
	if b.memory() > b.limit {
		return b.free()
	}
	spare := int((b.limit - b.memory()) / slabSize)
	b.slabs = slices.Delete(b.slabs, min(b.filled+spare, len(b.slabs)), len(b.slabs))
	return nil
}

// Free spills the records, and gives up their memory until more come.
func (b *Buffer) Free() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free()
}

func (b *Buffer) free() error {
	err := b.spillFrom(0)
	b.slabs = nil
	b.order = nil
	return err
}

// spillFrom makes a run of the records in the slabs from first on, and empties those.
func (b *Buffer) spillFrom(first int) error {
	if first >= b.filled {
		return nil
	}
	b.sortFrom(first)
	if err := b.spill.addAll(newMerger(context.Background(), b.options, wholeSlice, nil, []*Buffer{b})); err != nil {
		return err
	}
	for i := first; i < b.filled; i++ {
		spilled := b.slabs[i]
		b.slabBytes -= int64(cap(spilled.bytes))
		b.records -= spilled.records
		b.groups -= spilled.groups
		b.slabs[i] = slab{bytes: spilled.bytes[:0]}
	}
	b.slabs = slices.DeleteFunc(b.slabs, func(s slab) bool { return s.records == 0 && cap(s.bytes) > slabSize })
	b.filled = first
	b.order = b.order[:0]
	return b.finishRun()
}

func (b *Buffer) finishRun() error {
	run, err := b.spill.finish()
	b.runs = append(b.runs, run)
	return err
}
