package sstable

import "bytes"

// Pick is a head's place in the merged order of several scanners' batches. Those lie in one slice of heads,
// with MaxHeads for each scanner, so that the loops over picks have no pointers to follow:
//
//	| scanner | head (5 bits) | tied (1 bit) |
type Pick uint32

// Tied marks another version of the row or bound before it.
const Tied Pick = 1

// FirstPick stands for the first head of a scanner's batch.
func FirstPick(scanner int) Pick { return Pick(scanner * MaxHeads << 1) }

// Next stands for the following head of the batch.
func (p Pick) Next() Pick { return p + 2 }

// Index is the head's among those of all scanners.
func (p Pick) Index() int { return int(p >> 1) }

// Scanner is the scanner's number.
func (p Pick) Scanner() int { return int(p >> 1 / MaxHeads) }

// Head is the head's number in its batch.
func (p Pick) Head() int { return int(p >> 1 % MaxHeads) }

// RunLocator is a Locator for a run of the commonest rows. Each is as an INSERT of all columns leaves it: its key lives,
// and each column has one cell that lives as the key does. Any other version of it is a twin.
type RunLocator struct {
	// Now decides every TTL, in Unix seconds.
	Now int64
	// Heads and Selections are those of all scanners.
	Heads      []Head
	Selections []Selection
	// Width is that of a row of values, and Clustering has the places of the clustering columns in it.
	Width      int
	Clustering []int
}

// Locate fills rows of values from picks, until it meets another kind of row, the values are full, or it has used up
// room, which counts stored bytes. It returns the number of rows, the picks that are left, and the room.
// The values after those rows stay nil.
func (r *RunLocator) Locate(picks []Pick, deletedAt int64, values [][]byte, room int) (rows int, rest []Pick, roomLeft int) {
	taken, filled := 0, 0
	for ; taken < len(picks) && filled+r.Width <= len(values) && room > 0; rows++ {
		head, selection := &r.Heads[picks[taken].Index()], &r.Selections[picks[taken].Scanner()]
		flags := selection.insertedFlags(head.Liveness, deletedAt, r.Now)
		if head.flags&^hasTTL != hasTimestamp|hasAllColumns || flags == notInserted || !selection.hasOnlySingleCells {
			break
		}
		next := taken + 1
		for ; next < len(picks) && picks[next]&Tied != 0; next++ {
			if !r.isTwin(selection, head, picks[next]) {
				return rows, picks[taken:], room
			}
		}

		row, buf := values[filled:filled+r.Width], selection.data.buf
		if len(r.Clustering) == 1 && selection.hasFixedClustering {
			row[r.Clustering[0]] = buf[head.clusteringStart+1 : head.clusteringEnd]
		} else if len(r.Clustering) > 0 {
			selection.scanner.clustering.split(buf[head.clusteringStart:head.clusteringEnd], r.Clustering, row)
		}
		if left, end := locateInserted(buf, uint(head.cellsStart), flags, selection.steps, row); left > 0 || end != uint(head.end) {
			clear(row)
			break
		}
		room -= int(head.end - head.clusteringStart)
		filled += r.Width
		taken = next
	}
	return rows, picks[taken:], room
}

// isTwin holds only if the cells have no times, which Locate goes on to confirm.
func (r *RunLocator) isTwin(selection *Selection, head *Head, pick Pick) bool {
	theirs, other := &r.Heads[pick.Index()], &r.Selections[pick.Scanner()]
	return head.Liveness == theirs.Liveness && head.flags == theirs.flags && selection.scanner.cellLayout == other.scanner.cellLayout &&
		bytes.Equal(selection.data.buf[head.cellsStart:head.end], other.data.buf[theirs.cellsStart:theirs.end])
}
