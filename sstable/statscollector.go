package sstable

import (
	"math"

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

// addLifetimes takes one that has an expiry, for so many cells.
func (s *statsCollector) addLifetimes(l Lifetime, cells int64) {
	s.addLifetime(l)
	s.dropTimes.repeats += cells - 1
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
