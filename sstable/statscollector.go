package sstable

import (
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"slices"

	"cassbridge/cql"
)

// statsCollector gathers what reads and compactions go by, without opening Data.db.
type statsCollector struct {
	table *cql.Table

	minTimestamp, maxTimestamp           int64
	minExpiry, maxExpiry, minTTL, maxTTL uint32
	// lowest and highest are nil until there is a row.
	lowest, highest            [][]byte
	partitionSizes, cellCounts histogram
	dropTimes                  dropTimes
	keys                       keySketch
	rows, columnsSet           int64
	deletesPartitions          bool

	// Of the current partition.
	cells   int64
	hasRows bool
	lastRow [][]byte
}

func newStatsCollector(table *cql.Table) *statsCollector {
	return &statsCollector{
		table: table, minTimestamp: math.MaxInt64, maxTimestamp: math.MinInt64, minExpiry: Never, minTTL: math.MaxUint32,
		partitionSizes: newHistogram(155), cellCounts: newHistogram(118), dropTimes: dropTimes{step: 60, bins: map[int64]int64{}},
	}
}

func (s *statsCollector) beginPartition(key []byte, deletedAt int64, now uint32) {
	s.keys.add(key)
	if s.cells, s.hasRows = 0, false; deletedAt != NoTimestamp {
		s.deletesPartitions = true
		s.addDeletion(deletedAt, now)
	}
}

func (s *statsCollector) addLifetime(l Lifetime) {
	s.minTTL, s.maxTTL = min(s.minTTL, l.TTL), max(s.maxTTL, l.TTL)
	s.addDeletion(l.Timestamp, l.Expiry)
}

func (s *statsCollector) addDeletion(timestamp int64, expiry uint32) {
	s.minTimestamp, s.maxTimestamp = min(s.minTimestamp, timestamp), max(s.maxTimestamp, timestamp)
	if s.minExpiry, s.maxExpiry = min(s.minExpiry, expiry), max(s.maxExpiry, expiry); expiry != Never {
		s.dropTimes.add(expiry)
	}
}

// addClustering compares only each partition's first and last row with the extremes.
func (s *statsCollector) addClustering(values [][]byte) {
	if !s.hasRows && (s.lowest == nil || s.table.CompareClustering(values, s.lowest) < 0) {
		s.lowest = copyValues(s.lowest, values)
	}
	s.hasRows, s.lastRow = true, copyValues(s.lastRow, values)
}

func (s *statsCollector) endPartition(size int64) {
	if s.hasRows && (s.highest == nil || s.table.CompareClustering(s.lastRow, s.highest) > 0) {
		s.highest = copyValues(s.highest, s.lastRow)
	}
	s.partitionSizes.add(size)
	s.cellCounts.add(s.cells)
}

func copyValues(to, from [][]byte) [][]byte {
	if to == nil {
		to = make([][]byte, len(from))
	}
	for i, value := range from {
		to[i] = append(to[i][:0], value...)
	}
	return to
}

// histogram is Cassandra's EstimatedHistogram: limits that grow by a fifth, and a last bucket for the rest.
type histogram struct{ limits, counts []int64 }

func newHistogram(size int) histogram {
	h := histogram{limits: []int64{1}, counts: make([]int64, size+1)}
	for last := int64(1); len(h.limits) < size; {
		last = max(int64(math.Round(float64(last)*1.2)), last+1)
		h.limits = append(h.limits, last)
	}
	return h
}

func (h histogram) add(value int64) {
	bucket, _ := slices.BinarySearch(h.limits, value)
	h.counts[bucket]++
}

func (h histogram) encode(out *encoder) {
	out.uint32(uint32(len(h.counts)))
	for i, count := range h.counts {
		out.int64(h.limits[max(i-1, 0)], count)
	}
}

// dropTimes counts tombstones and expiring cells by their time, rounded up to a step that keeps the bins few.
type dropTimes struct {
	step int64
	bins map[int64]int64
	// Most cells share their time with the one before, and are only counted.
	last    uint32
	repeats int64
}

func (d *dropTimes) add(time uint32) {
	if time != d.last {
		d.settle()
	}
	d.last, d.repeats = time, d.repeats+1
}

func (d *dropTimes) settle() {
	const mostBins = 100
	roundUp := func(time int64) int64 { return (time + d.step - 1) / d.step * d.step }
	if d.repeats > 0 {
		d.bins[roundUp(int64(d.last))] += d.repeats
	}
	for d.repeats = 0; len(d.bins) > mostBins; {
		fine := d.bins
		d.step, d.bins = 2*d.step, map[int64]int64{}
		for time, count := range fine {
			d.bins[roundUp(time)] += count
		}
	}
}

func (d *dropTimes) encode(out *encoder, unsignedTimes bool) {
	d.settle()
	out.uint32(uint32(len(d.bins)), uint32(len(d.bins)))
	for _, time := range slices.Sorted(maps.Keys(d.bins)) {
		if count := min(d.bins[time], math.MaxInt32); unsignedTimes {
			out.int64(time)
			out.uint32(uint32(count))
		} else {
			out.float64(float64(min(time, MaxExpiryNB)))
			out.int64(count)
		}
	}
}

const sketchPrecision = 13

// keySketch is a HyperLogLog of the partition keys. Compaction merges it with
// Cassandra's own to size its bloom filters, so the hash and the layout are theirs.
type keySketch [1 << sketchPrecision]uint8

func (s *keySketch) add(key []byte) {
	hash := murmur2(key)
	register := &s[hash>>(64-sketchPrecision)]
	*register = max(*register, uint8(bits.LeadingZeros64(hash<<sketchPrecision|1<<(sketchPrecision-1))+1))
}

// encode gives | -version (4 bytes) | precision | sparse precision | dense | size (varint) | six 5-bit registers to a word |.
func (s *keySketch) encode() []byte {
	words := make([]uint32, len(s)/6+1)
	for i, register := range s {
		words[i/6] |= uint32(min(register, 31)) << (i % 6 * 5)
	}
	out := encoder(binary.AppendUvarint([]byte{0xff, 0xff, 0xff, 0xfe, sketchPrecision, 25, 0}, uint64(4*len(words))))
	out.uint32(words...)
	return out
}

// murmur2 is MurmurHash64A with Java's signed bytes in its tail.
func murmur2(key []byte) uint64 {
	const m = 0xc6a4a7935bd1e995
	hash := uint64(len(key)) * m
	for ; len(key) >= 8; key = key[8:] {
		word := binary.LittleEndian.Uint64(key) * m
		hash = (hash ^ (word^word>>47)*m) * m
	}
	for i, b := range key {
		hash ^= uint64(int8(b)) << (8 * i)
	}
	if len(key) > 0 {
		hash *= m
	}
	hash = (hash ^ hash>>47) * m
	return hash ^ hash>>47
}
