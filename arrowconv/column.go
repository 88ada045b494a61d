package arrowconv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"cassbridge/cql"
)

// column writes Arrow's buffers for one array directly.
type column struct {
	t        *cql.Type
	dataType arrow.DataType
	// width is the size of a fixed-width value in values, and otherwise zero.
	// A boolean takes a byte until the array is made.
	width int
	// decimal is set when a decimal or varint is not a string.
	decimal *arrow.Decimal128Type
	empties *int64
	spark   bool

	length int
	// nulls lists the null positions, so that other values need no bitmap work.
	nulls  []int
	values []byte
	// offsets is nil for fixed-width values and structs.
	offsets  []int32
	children []*column
	// parts are the elements or fields that wait to be appended to the children.
	parts [][]byte

	validity, bits []byte
}

func (o Options) newColumn(t *cql.Type, dataType arrow.DataType, empties *int64) *column {
	c := &column{t: t, dataType: dataType, empties: empties, spark: o.Spark, values: make([]byte, 0, 64)}
	elems := t.Elems
	var fields []arrow.Field
	switch dataType := dataType.(type) {
	case *arrow.MapType:
		c.offsets, fields = []int32{0}, []arrow.Field{dataType.KeyField(), dataType.ItemField()}
	case *arrow.ListType:
		c.offsets, fields = []int32{0}, dataType.Fields()
	case *arrow.StructType:
		if fields = dataType.Fields(); t.Kind == cql.Duration {
			elems = durationFields.Elems
		}
	case arrow.FixedWidthDataType:
		c.width = (dataType.BitWidth() + 7) / 8
		c.decimal, _ = dataType.(*arrow.Decimal128Type)
	default:
		c.offsets = []int32{0}
	}
	for i, field := range fields {
		c.children = append(c.children, o.newColumn(elems[i], field.Type, empties))
	}
	return c
}

func (c *column) append(value []byte) error {
	if value == nil {
		c.appendNull()
		return nil
	}
	switch kind := c.t.Kind; {
	case kind == cql.Text || kind == cql.Blob || kind == cql.ASCII:
		c.values = append(c.values, value...)
		return c.endValue(len(c.values))
	case len(value) == 0:
		*c.empties++
		c.appendNull()
		return nil
	case len(value) != c.width || c.decimal != nil:
		return c.appendConverted(value)
	case c.width == 8:
		c.values = binary.LittleEndian.AppendUint64(c.values, binary.BigEndian.Uint64(value))
	case kind == cql.Date: // Cassandra counts days from 2^31 before the epoch.
		c.values = binary.LittleEndian.AppendUint32(c.values, binary.BigEndian.Uint32(value)-1<<31)
	case c.width == 4:
		c.values = binary.LittleEndian.AppendUint32(c.values, binary.BigEndian.Uint32(value))
	case c.width == 2:
		c.values = append(c.values, value[1], value[0])
	default:
		c.values = append(c.values, value[0])
	}
	c.length++
	return nil
}

// appendConverted takes the values whose Arrow form is more than their bytes reversed.
func (c *column) appendConverted(value []byte) (err error) {
	switch kind := c.t.Kind; {
	case (kind == cql.UUID || kind == cql.TimeUUID) && len(value) == 16:
		c.values = appendUUID(c.values, value)
	case kind == cql.Inet && (len(value) == 4 || len(value) == 16):
		c.values = appendAddress(c.values, value, c.spark)
	case kind == cql.VarInt:
		return c.appendNumber(value, 0)
	case kind == cql.Decimal:
		unscaled, scale, err := cql.SplitDecimal(value)
		if err != nil {
			return c.malformed(value)
		}
		return c.appendNumber(unscaled, scale)
	case kind == cql.Duration:
		return c.appendDuration(value)
	case kind >= cql.List:
		return c.appendElements(value)
	default:
		return c.malformed(value)
	}
	return c.endValue(len(c.values))
}

func (c *column) appendNumber(unscaled []byte, scale int64) (err error) {
	if c.decimal == nil {
		c.values = appendDecimalText(c.values, unscaled, scale)
		return c.endValue(len(c.values))
	}
	c.length++
	c.values, err = appendDecimal128(c.values, unscaled, scale, c.decimal)
	return err
}

func (c *column) appendDuration(value []byte) error {
	months, days, nanoseconds, err := cql.SplitDuration(value)
	if err != nil {
		return c.malformed(value)
	}
	if c.spark {
		c.values = appendDurationText(c.values, months, days, nanoseconds)
		return c.endValue(len(c.values))
	}
	for i, n := range [...]int64{months, days, nanoseconds} {
		child := c.children[i]
		child.values = binary.LittleEndian.AppendUint64(child.values, uint64(n))[:len(child.values)+child.width]
		child.length++
	}
	c.length++
	return nil
}

func (c *column) appendElements(value []byte) error {
	parts := c.t.Elements(value)
	for i := range parts.Len {
		if err := c.children[i%len(c.children)].append(parts.Next()); err != nil {
			return err
		}
	}
	if parts.Err() != nil {
		return c.malformed(value)
	}
	if err := c.checkMapKeys(); err != nil {
		return err
	}
	if c.offsets != nil {
		return c.endValue(c.children[0].length)
	}
	c.length++
	return nil
}

func (c *column) checkMapKeys() error {
	if c.t.Kind == cql.Map && len(c.children[0].nulls) > 0 {
		return fmt.Errorf("a map has a zero-length %s as a key, which Arrow cannot hold", c.t.Elems[0])
	}
	return nil
}

var errTooLarge = errors.New("a value is past Arrow's limit of 2 GiB")

func (c *column) endValue(offset int) error {
	if offset > math.MaxInt32 {
		return errTooLarge
	}
	c.offsets = append(c.offsets, int32(offset))
	c.length++
	return nil
}

func (c *column) malformed(value []byte) error { return malformedError(c.t, value) }

func malformedError(t *cql.Type, value []byte) error {
	return fmt.Errorf("%w: %.32x (%d bytes) is no %s", cql.ErrMalformed, value, len(value), t)
}

func (c *column) appendNull() {
	c.nulls = append(c.nulls, c.length)
	c.length++
	if c.offsets != nil {
		c.offsets = append(c.offsets, c.offsets[len(c.offsets)-1])
		return
	}
	c.values = append(c.values, zeros[:c.width]...)
	for _, child := range c.children {
		child.appendNull()
	}
}

// data wraps the buffers without copying them.
func (c *column) data() arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	if len(c.nulls) > 0 {
		c.validity = bitmap(c.validity, c.length, 0xff)
		for _, i := range c.nulls {
			bitutil.ClearBit(c.validity, i)
		}
		buffers[0] = memory.NewBufferBytes(c.validity)
	}
	if c.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(c.offsets)))
	}
	if c.t.Kind == cql.Boolean {
		c.bits = bitmap(c.bits, c.length, 0)
		for i, value := range c.values {
			c.bits[i/8] |= min(value, 1) << (i % 8)
		}
		buffers = append(buffers, memory.NewBufferBytes(c.bits))
	} else if c.children == nil {
		buffers = append(buffers, memory.NewBufferBytes(c.values))
	}
	var children []arrow.ArrayData
	for _, child := range c.children {
		children = append(children, child.data())
	}
	if mapType, ok := c.dataType.(*arrow.MapType); ok {
		children = []arrow.ArrayData{array.NewData(mapType.Elem(), c.children[0].length, []*memory.Buffer{nil}, children, 0, 0)}
	}
	return array.NewData(c.dataType, c.length, buffers, children, len(c.nulls), 0)
}

func bitmap(reused []byte, bits int, fill byte) []byte {
	reused = reused[:0]
	for range (bits + 7) / 8 {
		reused = append(reused, fill)
	}
	return reused
}

// size is the number of bytes in the buffers.
func (c *column) size() int {
	size := len(c.values) + 4*len(c.offsets)
	for _, child := range c.children {
		size += child.size()
	}
	return size
}

func (c *column) reset() {
	c.length, c.nulls, c.values = 0, c.nulls[:0], c.values[:0]
	if c.offsets != nil {
		c.offsets = c.offsets[:1]
	}
	for _, child := range c.children {
		child.reset()
	}
}
