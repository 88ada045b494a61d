package externalsort

import (
	"cmp"
	"encoding/binary"
	"runtime"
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

	cacheLine = 64
	readAhead = 64
)

// Buffer takes one goroutine's records. They stay where they were put, each
// after its length, in slabs that hold no pointers and are used again.
type Buffer struct {
	// mu lets another goroutine shrink the buffer.
	mu      sync.Mutex
	limit   int64
	compare func(a, b []byte) int
	spill   runWriter
	runs    []*run

	// The first filled slabs hold records. A record that is larger than a slab gets its own.
	slabs       [][]byte
	filled      int
	slabBytes   int64
	count       int
	bucketBytes [buckets]int64
	// largest is the size of the largest record so far.
	largest int64
	// order has each record's first four bytes above its place, which makes most of the sort one of integers.
	order []uint64
}

// Add copies a record in.
func (b *Buffer) Add(record []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bucketBytes[record[0]] += int64(len(record))
	b.largest = max(b.largest, int64(len(record)))
	size := (lengthSize + len(record) + alignment - 1) &^ (alignment - 1)
	if size > slabSize && int64(size) > b.limit { // It is a run of its own, and needs no copy.
		if err := b.spill.add(record); err != nil {
			return err
		}
		return b.finishRun()
	}
	if b.filled == 0 || len(b.slabs[b.filled-1])+size > slabSize {
		if err := b.nextSlab(size); err != nil {
			return err
		}
	}
	slab := b.slabs[b.filled-1]
	b.slabs[b.filled-1] = append(binary.LittleEndian.AppendUint32(slab, uint32(len(record))), record...)[:len(slab)+size]
	b.count++
	return nil
}

func (b *Buffer) nextSlab(size int) error {
	size = max(size, slabSize)
	if b.filled == mostSlabs || b.slabBytes+int64(size+8*max(b.count, cap(b.order))) > b.limit {
		if err := b.spillRun(); err != nil {
			return err
		}
	}
	if size > slabSize { // Spare slabs make way for it.
		keep := max(b.filled, len(b.slabs)-size/slabSize-1)
		b.slabs = slices.Insert(slices.Delete(b.slabs, keep, len(b.slabs)), b.filled, make([]byte, 0, size))
	} else if b.filled == len(b.slabs) {
		b.slabs = append(b.slabs, make([]byte, 0, slabSize))
	}
	b.filled, b.slabBytes = b.filled+1, b.slabBytes+int64(size)
	return nil
}

// shrink lowers the limit, and gives up the memory above it at once.
func (b *Buffer) shrink(limit int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = min(b.limit, limit)
	b.slabs = slices.Delete(b.slabs, b.filled, len(b.slabs))
	if b.slabBytes+int64(8*max(b.count, cap(b.order))) <= b.limit {
		return nil
	}
	return b.free()
}

func (b *Buffer) at(entry uint64) []byte {
	return b.slabs[uint32(entry)>>offsetBits][entry&(1<<offsetBits-1)*alignment:]
}

func (b *Buffer) record(entry uint64) []byte {
	rest := b.at(entry)
	return rest[lengthSize : lengthSize+binary.LittleEndian.Uint32(rest)]
}

func (b *Buffer) sort() {
	if b.order = b.order[:0]; cap(b.order) < b.count {
		b.order = make([]uint64, 0, b.count+b.count/16)
	}
	for i, slab := range b.slabs[:b.filled] {
		for at := 0; at < len(slab); at += (lengthSize + int(binary.LittleEndian.Uint32(slab[at:])) + alignment - 1) &^ (alignment - 1) {
			b.order = append(b.order, Key(slab[at+lengthSize:])&^(1<<32-1)|uint64(i<<offsetBits|at/alignment))
		}
	}
	slices.Sort(b.order)
	compare := func(x, y uint64) int {
		first, second := b.record(x), b.record(y)
		if order := cmp.Compare(Key(first), Key(second)); order != 0 {
			return order
		}
		return b.compare(first, second)
	}
	for rest, warm := b.order, 0; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n]>>32 == rest[0]>>32 {
			n++
		}
		if n > 1 && n > warm {
			warm = max(n, min(readAhead, len(rest)))
			b.touch(rest[:warm], 2)
		}
		if n > 1 && !slices.IsSortedFunc(rest[:n], compare) {
			slices.SortFunc(rest[:n], compare)
		}
		rest, warm = rest[n:], warm-n
	}
}

// touch brings the first lines of records into the CPU's cache. Loads that do not
// depend on each other overlap, where one record after another would wait for each in turn.
func (b *Buffer) touch(entries []uint64, lines int) {
	var sum byte
	for _, entry := range entries {
		rest := b.at(entry)
		for i := 0; i < min(len(rest), lines*cacheLine); i += cacheLine {
			sum += rest[i]
		}
	}
	runtime.KeepAlive(sum)
}

// Free spills the records, and gives up their memory until more come.
func (b *Buffer) Free() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free()
}

func (b *Buffer) free() error {
	err := b.spillRun()
	b.slabs, b.order = nil, nil
	return err
}

func (b *Buffer) spillRun() error {
	if b.count == 0 {
		return nil
	}
	b.sort()
	for next, i := b.cursor(Slice{0, buckets}), 0; i < b.count; i++ {
		record, _ := next() // Memory does not fail.
		if err := b.spill.add(record); err != nil {
			return err
		}
	}
	b.slabs = slices.DeleteFunc(b.slabs, func(slab []byte) bool { return cap(slab) > slabSize })
	for i := range b.slabs {
		b.slabs[i] = b.slabs[i][:0]
	}
	b.filled, b.slabBytes, b.count, b.order = 0, 0, 0, b.order[:0]
	return b.finishRun()
}

func (b *Buffer) finishRun() error {
	run, err := b.spill.finish()
	b.runs = append(b.runs, run)
	return err
}

// cursor reads a slice of a sorted buffer.
func (b *Buffer) cursor(slice Slice) func() ([]byte, error) {
	start := func(bucket int) int {
		i, _ := slices.BinarySearchFunc(b.order, bucket, func(entry uint64, bucket int) int { return cmp.Compare(int(entry>>56), bucket) })
		return i
	}
	rest := b.order[start(slice.from):start(slice.to)]
	return func() (record []byte, _ error) {
		if len(rest)%readAhead == 0 {
			b.touch(rest[:min(readAhead, len(rest))], 4)
		}
		if len(rest) > 0 {
			record, rest = b.record(rest[0]), rest[1:]
		}
		return record, nil
	}
}
