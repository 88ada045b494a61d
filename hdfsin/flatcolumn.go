package hdfsin

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// textBatchRows is where a batch of text ends, if its block does not. A null takes memory in
// a batch and may take none in the file, so the batches of a wide table have fewer rows.
func textBatchRows(columns int) int {
	const batchCells = 128 << 10
	return max(1, min(batchRows, batchCells/max(columns, 1)))
}

func textField(name string) arrow.Field {
	return arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}
}

// textColumn builds an array of strings in buffers that are used again.
type textColumn struct {
	offsets, nulls []int32
	data, validity []byte
}

// reuse returns an empty column from a worker's.
func reuse(columns *[]*textColumn, i int) *textColumn {
	for len(*columns) <= i {
		*columns = append(*columns, &textColumn{})
	}
	c := (*columns)[i]
	c.offsets, c.data, c.nulls = append(c.offsets[:0], 0), c.data[:0], c.nulls[:0]
	return c
}

func (c *textColumn) rows() int { return len(c.offsets) - 1 }

func (c *textColumn) memory() int { return cap(c.data) + 4*(cap(c.offsets)+cap(c.nulls)) }

// add takes nil for null.
func (c *textColumn) add(value []byte) {
	if value == nil {
		c.nulls = append(c.nulls, int32(c.rows()))
	}
	c.data = append(c.data, value...)
	c.offsets = append(c.offsets, int32(len(c.data)))
}

func (c *textColumn) array() arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(c.offsets)), memory.NewBufferBytes(c.data)}
	if len(c.nulls) > 0 {
		c.validity = append(c.validity[:0], make([]byte, c.rows()/8+1)...)
		bitutil.SetBitsTo(c.validity, 0, int64(c.rows()), true)
		for _, row := range c.nulls {
			bitutil.ClearBit(c.validity, int(row))
		}
		buffers[0] = memory.NewBufferBytes(c.validity)
	}
	return array.NewStringData(array.NewData(arrow.BinaryTypes.String, c.rows(), buffers, nil, len(c.nulls), 0))
}
