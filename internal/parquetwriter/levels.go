package parquetwriter

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/parquet-go/parquet-go/encoding/rle"
)

// levels say where a leaf's values stand in the nesting. There is a pair for
// each value, and for each null or empty list that ends the path early. The
// definition level counts the optional and repeated parts that are present, and
// the repetition level says which list, if any, the pair continues:
//
//	list<int>    [1, null]   []   null   [2]
//	definition    3  2       1    0       3
//	repetition    0  1       0    0       0
type levels struct{ definition, repetition []byte }

// node is an array on the path to a leaf.
type node struct {
	step
	// validity is nil if nothing is null.
	validity []byte
	offsets  []int32
}

// descend follows path from a batch's column, and returns the leaf's array.
func descend(data arrow.ArrayData, path []step, reused []node) ([]node, arrow.ArrayData) {
	reused = reused[:0]
	for i, s := range path {
		if i > 0 {
			data = data.Children()[s.child]
		}
		n := node{step: s, validity: validityOf(data)}
		if s.list {
			n.offsets = arrow.Int32Traits.CastFromBytes(data.Buffers()[1].Bytes())
		}
		reused = append(reused, n)
	}
	return reused, data
}

func validityOf(data arrow.ArrayData) []byte {
	if data.NullN() == 0 {
		return nil
	}
	return data.Buffers()[0].Bytes()
}

// place is how a walk came to some positions of an array.
type place struct {
	definition byte
	// first is the repetition level of the first position, and depth that of the rest.
	first, depth byte
}

// walk adds the levels of positions [from, to) of nodes[0].
func (l *levels) walk(nodes []node, from, to int, at place) {
	n := &nodes[0]
	present := at.definition
	if n.optional {
		present++
	}
	if n.validity == nil && !n.list {
		if at.definition = present; len(nodes) > 1 {
			l.walk(nodes[1:], from, to, at)
		} else if from < to {
			l.definition = appendRun(l.definition, present, to-from)
			l.repetition = appendRun(append(l.repetition, at.first), at.depth, to-from-1)
		}
		return
	}
	for i := from; i < to; i, at.first = i+1, at.depth {
		switch {
		case n.validity != nil && bitutil.BitIsNotSet(n.validity, i):
			l.definition, l.repetition = append(l.definition, at.definition), append(l.repetition, at.first)
		case len(nodes) == 1 || n.list && n.offsets[i] == n.offsets[i+1]:
			l.definition, l.repetition = append(l.definition, present), append(l.repetition, at.first)
		case n.list:
			l.walk(nodes[1:], int(n.offsets[i]), int(n.offsets[i+1]), place{present + 1, at.first, at.depth + 1})
		default:
			l.walk(nodes[1:], i, i+1, place{present, at.first, at.depth})
		}
	}
}

func appendRun(levels []byte, level byte, n int) []byte {
	start := len(levels)
	levels = slices.Grow(levels, n)[:start+n]
	run := levels[start:]
	for i := range min(n, 16) {
		run[i] = level
	}
	for filled := 16; filled < n; filled *= 2 {
		copy(run[filled:], run[:filled])
	}
	return levels
}

// appendLevels adds | size (4 bytes) | run-length coded levels | to a page, unless all must be zero.
func (s *scratch) appendLevels(page, levels []byte, maxLevel byte) (_ []byte, err error) {
	if maxLevel == 0 {
		return page, nil
	}
	coder := rle.Encoding{BitWidth: bits.Len8(maxLevel)}
	s.coded, err = coder.EncodeLevels(s.coded, levels)
	return append(binary.LittleEndian.AppendUint32(page, uint32(len(s.coded))), s.coded...), err
}
