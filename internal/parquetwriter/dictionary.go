package parquetwriter

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	maxDictionaryBytes = 1 << 20
	// After this many values, a dictionary that holds nearly all of them is given up.
	dictionaryTrial = 1000
	// entryOverhead is about what the map spends on an entry.
	entryOverhead = 48
)

// dictionary numbers the distinct strings of a column chunk, for as long as they repeat.
type dictionary struct {
	numbers map[string]int32
	// plain has the entries in order, encoded for the dictionary page.
	plain []byte
	// indexes are the current page's values.
	indexes   []int32
	seen      int
	abandoned bool
}

func newDictionary() *dictionary { return &dictionary{numbers: map[string]int32{}} }

func (d *dictionary) memory() int { return 2*len(d.plain) + entryOverhead*len(d.numbers) }

func (d *dictionary) worthAdding(data arrow.ArrayData) bool {
	repeats := d.seen < dictionaryTrial || 5*len(d.numbers) < 4*d.seen
	return repeats && len(d.plain) < maxDictionaryBytes && data.Buffers()[2].Len() < 4*maxDictionaryBytes
}

func (d *dictionary) add(data arrow.ArrayData, b *bounds) {
	offsets, contents := stringBuffers(data)
	var previous []byte
	number := int32(-1)
	for from, to := range validRuns(data) {
		for i := from; i < to; i++ {
			// A partition's key and static values repeat from row to row.
			if value := contents[offsets[i]:offsets[i+1]]; number < 0 || !bytes.Equal(value, previous) {
				previous, number = value, d.numberOf(value, b)
			}
			d.indexes = append(d.indexes, number)
		}
		d.seen += to - from
	}
}

func (d *dictionary) numberOf(value []byte, b *bounds) int32 {
	number, ok := d.numbers[string(value)]
	if !ok {
		number = int32(len(d.numbers))
		d.numbers[string(value)] = number
		d.plain = append(binary.LittleEndian.AppendUint32(d.plain, uint32(len(value))), value...)
		b.addString(value)
	}
	return number
}

func (d *dictionary) reset() {
	clear(d.numbers)
	d.plain, d.seen, d.abandoned = d.plain[:0], 0, false
}
