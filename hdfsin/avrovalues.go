package hdfsin

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/hamba/avro/v2"

	"cassbridge/internal/fileformat"
)

// avroDecoder reads one block. After an error it gives zeros.
type avroDecoder struct {
	*typedRows
	rest []byte
	err  error
}

func (d *avroDecoder) fail(err error) { d.err = cmp.Or(d.err, err) }

func (d *avroDecoder) long() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 || d.err != nil {
		d.fail(io.ErrUnexpectedEOF)
		return 0
	}
	d.rest = d.rest[size:]
	d.fail(d.count(0))
	return n
}

func (d *avroDecoder) take(n int64) (value []byte) {
	if n < 0 || n > int64(len(d.rest)) || d.err != nil {
		d.fail(io.ErrUnexpectedEOF)
		return make([]byte, 12) // As long as any value of a fixed size that is looked into.
	}
	value, d.rest = d.rest[:n], d.rest[n:]
	d.bytes += int(n)
	return value
}

// choice reads the number of a union's branch or an enum's symbol.
func (d *avroDecoder) choice(count int) int {
	if i := d.long(); 0 <= i && i < int64(count) {
		return int(i)
	}
	d.fail(errors.New("a union or an enum has no such choice"))
	return 0
}

// items reads an array or a map, which come in counted blocks. A negative count is followed by a size.
func (d *avroDecoder) items(read func()) {
	for count := d.long(); count != 0; count = d.long() {
		if count < 0 {
			count, _ = -count, d.long()
		}
		for ; count > 0 && d.err == nil; count-- {
			read()
			d.fail(d.count(0))
		}
	}
}

type avroNode struct {
	dataType arrow.DataType
	read     func(*avroDecoder, array.Builder)
}

// avroCompiler turns a schema into the functions that read its values.
type avroCompiler struct {
	julian bool
	nodes  int
	err    error
}

func avroName(field *avro.Field) string {
	if name, ok := field.Prop(fileformat.AvroNameProperty).(string); ok {
		return name
	}
	return field.Name()
}

var avroNull = &avroNode{arrow.Null, func(_ *avroDecoder, to array.Builder) { to.AppendNull() }}

func (c *avroCompiler) compile(schema avro.Schema, depth int) *avroNode {
	const mostNodes = 1 << 20
	if c.nodes++; depth > maxSchemaDepth || c.nodes > mostNodes || c.err != nil {
		c.err = errors.New("its schema refers to itself, or is nested too deeply")
		return avroNull
	}
	switch schema := schema.(type) {
	case *avro.RefSchema:
		return c.compile(schema.Schema(), depth)
	case *avro.UnionSchema:
		return c.union(schema.Types(), depth)
	case *avro.RecordSchema:
		var names []string
		var fields []*avroNode
		for _, field := range schema.Fields() {
			names, fields = append(names, avroName(field)), append(fields, c.compile(field.Type(), depth+1))
		}
		return avroStruct(names, fields)
	case *avro.ArraySchema:
		return avroList(c.compile(schema.Items(), depth+1))
	case *avro.MapSchema:
		key := c.compile(avro.NewPrimitiveSchema(avro.String, nil), depth)
		return avroList(avroStruct([]string{"key", "value"}, []*avroNode{key, c.compile(schema.Values(), depth+1)}))
	case *avro.EnumSchema:
		return &avroNode{arrow.BinaryTypes.String, func(d *avroDecoder, to array.Builder) {
			to.(*array.StringBuilder).Append(schema.Symbols()[d.choice(len(schema.Symbols()))])
		}}
	case *avro.FixedSchema:
		return avroBytes(schema.Logical(), func(d *avroDecoder) []byte { return d.take(int64(schema.Size())) })
	case *avro.PrimitiveSchema:
		return c.primitive(schema)
	}
	return avroNull
}

func avroList(item *avroNode) *avroNode {
	return &avroNode{arrow.ListOf(item.dataType), func(d *avroDecoder, to array.Builder) {
		list := to.(*array.ListBuilder)
		list.Append(true)
		d.items(func() { item.read(d, list.ValueBuilder()) })
	}}
}

func avroStruct(names []string, fields []*avroNode) *avroNode {
	described := make([]arrow.Field, len(fields))
	for i, field := range fields {
		described[i] = arrow.Field{Name: names[i], Type: field.dataType, Nullable: true}
	}
	return &avroNode{arrow.StructOf(described...), func(d *avroDecoder, to array.Builder) {
		record := to.(*array.StructBuilder)
		record.Append(true)
		for i, field := range fields {
			field.read(d, record.FieldBuilder(i))
		}
	}}
}

// union is its one branch that is not null. With more, it is a struct of member0, member1 and so on, as in Spark.
func (c *avroCompiler) union(schemas []avro.Schema, depth int) *avroNode {
	var names []string
	var members []*avroNode
	memberOf := make([]int, len(schemas))
	for i, schema := range schemas {
		if memberOf[i] = -1; schema.Type() != avro.Null {
			memberOf[i], names, members = len(members), append(names, "member"+strconv.Itoa(len(members))), append(members, c.compile(schema, depth+1))
		}
	}
	if len(schemas) == 0 {
		c.err = errors.New("its schema has an empty union")
	}
	node := &avroNode{dataType: arrow.Null}
	if len(members) == 1 {
		node.dataType = members[0].dataType
	} else if len(members) > 1 {
		node.dataType = avroStruct(names, members).dataType
	}
	node.read = func(d *avroDecoder, to array.Builder) {
		switch chosen := memberOf[d.choice(len(memberOf))]; {
		case chosen < 0:
			to.AppendNull()
		case len(members) == 1:
			members[0].read(d, to)
		default:
			record := to.(*array.StructBuilder)
			record.Append(true)
			for i, member := range members {
				if i != chosen {
					member = avroNull
				}
				member.read(d, record.FieldBuilder(i))
			}
		}
	}
	return node
}

func avroBytes(logical avro.LogicalSchema, read func(*avroDecoder) []byte) *avroNode {
	if decimal, ok := logical.(*avro.DecimalLogicalSchema); ok {
		return &avroNode{decimalType(decimal.Scale()), func(d *avroDecoder, to array.Builder) { d.fail(appendDecimal(to, read(d))) }}
	} else if logical != nil && logical.Type() == avro.Duration {
		return &avroNode{arrow.FixedWidthTypes.MonthDayNanoInterval, func(d *avroDecoder, to array.Builder) { appendInterval(to, read(d)) }}
	}
	return &avroNode{arrow.BinaryTypes.Binary, func(d *avroDecoder, to array.Builder) { to.(*array.BinaryBuilder).Append(read(d)) }}
}

func (c *avroCompiler) primitive(schema *avro.PrimitiveSchema) *avroNode {
	switch schema.Type() {
	case avro.Boolean:
		return &avroNode{arrow.FixedWidthTypes.Boolean, func(d *avroDecoder, to array.Builder) {
			to.(*array.BooleanBuilder).Append(d.take(1)[0] != 0)
		}}
	case avro.Float:
		return &avroNode{arrow.PrimitiveTypes.Float32, func(d *avroDecoder, to array.Builder) {
			to.(*array.Float32Builder).Append(math.Float32frombits(binary.LittleEndian.Uint32(d.take(4))))
		}}
	case avro.Double:
		return &avroNode{arrow.PrimitiveTypes.Float64, func(d *avroDecoder, to array.Builder) {
			to.(*array.Float64Builder).Append(math.Float64frombits(binary.LittleEndian.Uint64(d.take(8))))
		}}
	case avro.String:
		return &avroNode{arrow.BinaryTypes.String, func(d *avroDecoder, to array.Builder) {
			to.(*array.StringBuilder).BinaryBuilder.Append(d.take(d.long()))
		}}
	case avro.Bytes:
		return avroBytes(schema.Logical(), func(d *avroDecoder) []byte { return d.take(d.long()) })
	case avro.Int, avro.Long:
		return c.integer(schema)
	}
	return avroNull
}

func (c *avroCompiler) integer(schema *avro.PrimitiveSchema) *avroNode {
	logical, _ := schema.Prop("logicalType").(string) // Where the library does not know it.
	if schema.Logical() != nil {
		logical = string(schema.Logical().Type())
	}
	kind, unitName, _ := strings.Cut(strings.TrimPrefix(logical, "local-"), "-")
	unit, hasUnit := map[string]arrow.TimeUnit{"millis": arrow.Millisecond, "micros": arrow.Microsecond, "nanos": arrow.Nanosecond}[unitName]
	dataType, multiplier := arrow.PrimitiveTypes.Int64, int64(1)
	switch {
	case kind == "date":
		dataType = arrow.FixedWidthTypes.Date32
	case kind == "timestamp" && hasUnit:
		dataType = &arrow.TimestampType{Unit: unit, TimeZone: "UTC"}
	case kind == "time" && hasUnit:
		dataType, multiplier = arrow.FixedWidthTypes.Time64ns, int64(unit.Multiplier())
	case schema.Type() == avro.Int:
		dataType = arrow.PrimitiveTypes.Int32
	}
	isInt := schema.Type() == avro.Int
	return &avroNode{dataType, func(d *avroDecoder, to array.Builder) {
		n := d.long()
		if isInt && n != int64(int32(n)) || n*multiplier/multiplier != n {
			d.fail(errors.New("an integer is out of range"))
		}
		d.fail(d.appendInteger(to, n*multiplier, c.julian))
	}}
}
