package hdfsout

import (
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/klauspost/compress/s2"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"cassbridge/internal/fileformat"
)

// avroEncoder encodes rows from Arrow's arrays, and leaves blocks and compression to the library.
type avroEncoder struct {
	schema      *avro.Schema
	compression fileformat.Compression

	file      meter
	container *ocf.Writer
	row       []byte
}

func newAvroEncoder(rows Rows, compression fileformat.Compression) (*avroEncoder, error) {
	text, err := json.Marshal(new(avroSchemas).record(rows.Arrow.Schema(rows.Columns).Fields()))
	if err != nil {
		return nil, err
	}
	schema, err := avro.Parse(string(text))
	if err != nil {
		return nil, err
	}
	return &avroEncoder{schema: schema, compression: compression}, nil
}

// newAvroCodec returns nil for no compression. A codec is closed with its file.
func newAvroCodec(compression fileformat.Compression) (ocf.Codec, error) {
	switch compression {
	case fileformat.Snappy:
		return &fastSnappy{Codec: ocf.SnappyCodec()}, nil
	case fileformat.Gzip:
		return ocf.DeflateCodec(flate.DefaultCompression), nil
	case fileformat.Zstd:
		return ocf.ZstdCodec(nil, nil)
	}
	return nil, nil
}

// fastSnappy compresses at Snappy's usual level. The library's codec takes a slower one.
type fastSnappy struct {
	ocf.Codec
	block []byte
}

// Compress returns | one Snappy block | CRC32 of the plain bytes |, which is valid until the next call.
func (c *fastSnappy) Compress(plain []byte) ([]byte, error) {
	c.block = s2.EncodeSnappy(c.block[:cap(c.block)], plain)
	c.block = binary.BigEndian.AppendUint32(c.block, crc32.ChecksumIEEE(plain))
	return c.block, nil
}

// avroSchemas numbers its records, since each needs a name of its own.
type avroSchemas struct{ records int }

func (s *avroSchemas) record(fields []arrow.Field) any {
	name := "row"
	if s.records++; s.records > 1 {
		name = "record" + strconv.Itoa(s.records-1)
	}
	var described []any
	taken := map[string]bool{}
	for _, field := range fields {
		taken[field.Name] = true
	}
	for _, field := range fields {
		entry := map[string]any{"name": field.Name, "type": s.field(field)}
		if allowed := avroName(field.Name); allowed != field.Name {
			for taken[allowed] {
				allowed += "_"
			}
			entry["name"], entry[fileformat.AvroNameProperty], taken[allowed] = allowed, field.Name, true
		}
		if described = append(described, entry); field.Nullable {
			entry["default"] = nil
		}
	}
	return map[string]any{"type": "record", "name": name, "fields": described}
}

// avroName spells by its code each character that Avro does not allow.
func avroName(name string) (allowed string) {
	for i, r := range name {
		if r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || i > 0 && '0' <= r && r <= '9' {
			allowed += string(r)
		} else {
			allowed += fmt.Sprintf("_x%X", r)
		}
	}
	return allowed
}

func (s *avroSchemas) field(field arrow.Field) any {
	if field.Nullable {
		return []any{"null", s.value(field.Type)}
	}
	return s.value(field.Type)
}

func (s *avroSchemas) value(dataType arrow.DataType) any {
	switch t := dataType.(type) {
	case *arrow.MapType:
		if t.KeyType().ID() == arrow.STRING {
			return map[string]any{"type": "map", "values": s.field(t.ItemField())}
		}
		return map[string]any{"type": "array", "items": s.record([]arrow.Field{t.KeyField(), t.ItemField()})}
	case *arrow.ListType:
		return map[string]any{"type": "array", "items": s.field(t.ElemField())}
	case *arrow.StructType:
		return s.record(t.Fields())
	case *arrow.Date32Type:
		return map[string]any{"type": "int", "logicalType": "date"}
	case *arrow.TimestampType:
		return map[string]any{"type": "long", "logicalType": "timestamp-millis"}
	case *arrow.Decimal128Type:
		return map[string]any{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
	}
	return map[arrow.Type]string{
		arrow.BOOL: "boolean", arrow.INT8: "int", arrow.INT16: "int", arrow.INT32: "int", arrow.INT64: "long",
		arrow.FLOAT32: "float", arrow.FLOAT64: "double", arrow.STRING: "string", arrow.BINARY: "bytes",
	}[dataType.ID()]
}

func (e *avroEncoder) Begin(file io.Writer) error {
	codec, err := newAvroCodec(e.compression)
	if err != nil {
		return err
	}
	e.file = meter{out: file}
	e.container, err = ocf.NewWriter(&e.file, e.schema, ocf.WithCodec(codec))
	return err
}

func (e *avroEncoder) Size() int64 { return e.file.size }

func (e *avroEncoder) End() error { return e.container.Close() }

func (e *avroEncoder) Write(batch arrow.RecordBatch) error {
	write := avroFields(batch.Schema().Fields(), func(i int) arrow.Array { return batch.Column(i) })
	for row := range int(batch.NumRows()) {
		e.row = write(e.row[:0], row)
		if _, err := e.container.Write(e.row); err != nil {
			return err
		}
	}
	return nil
}

// An avroWriter appends an array's value. Avro's integers are Go's varints.
type avroWriter func(out []byte, i int) []byte

func avroFields(fields []arrow.Field, values func(int) arrow.Array) avroWriter {
	writers := make([]avroWriter, len(fields))
	for i, field := range fields {
		writers[i] = avroField(field, values(i))
	}
	return func(out []byte, i int) []byte {
		for _, write := range writers {
			out = write(out, i)
		}
		return out
	}
}

func avroField(field arrow.Field, values arrow.Array) avroWriter {
	write := avroValue(values)
	if !field.Nullable {
		return write
	}
	return func(out []byte, i int) []byte {
		if values.IsNull(i) {
			return binary.AppendVarint(out, 0)
		}
		return write(binary.AppendVarint(out, 1), i)
	}
}

func avroIntegers[T ~int8 | ~int16 | ~int32 | ~int64](values []T) avroWriter {
	return func(out []byte, i int) []byte { return binary.AppendVarint(out, int64(values[i])) }
}

func appendAvroBytes[T string | []byte](out []byte, value T) []byte {
	return append(binary.AppendVarint(out, int64(len(value))), value...)
}

func avroValue(values arrow.Array) avroWriter {
	switch values := values.(type) {
	case array.ListLike: // A map's bytes are those of a list of its pairs.
		item := avroField(values.DataType().(arrow.ListLikeType).ElemField(), values.ListValues())
		return func(out []byte, i int) []byte {
			start, end := values.ValueOffsets(i)
			if start < end {
				out = binary.AppendVarint(out, end-start)
			}
			for ; start < end; start++ {
				out = item(out, int(start))
			}
			return append(out, 0)
		}
	case *array.Struct:
		return avroFields(values.DataType().(*arrow.StructType).Fields(), values.Field)
	case *array.String:
		return func(out []byte, i int) []byte { return appendAvroBytes(out, values.Value(i)) }
	case *array.Binary:
		return func(out []byte, i int) []byte { return appendAvroBytes(out, values.Value(i)) }
	case *array.Boolean:
		return func(out []byte, i int) []byte {
			if values.Value(i) {
				return append(out, 1)
			}
			return append(out, 0)
		}
	case *array.Decimal128:
		return func(out []byte, i int) []byte { return appendAvroDecimal(out, values.Value(i)) }
	case *array.Int8:
		return avroIntegers(values.Values())
	case *array.Int16:
		return avroIntegers(values.Values())
	case *array.Int32:
		return avroIntegers(values.Values())
	case *array.Int64:
		return avroIntegers(values.Values())
	case *array.Date32:
		return avroIntegers(values.Values())
	case *array.Timestamp:
		return avroIntegers(values.Values())
	}
	// Floats are little-endian, as in Arrow.
	width, data := values.DataType().(arrow.FixedWidthDataType).Bytes(), values.Data().Buffers()[1].Bytes()
	return func(out []byte, i int) []byte { return append(out, data[i*width:][:width]...) }
}

// appendAvroDecimal writes the unscaled value big-endian.
func appendAvroDecimal(out []byte, value decimal128.Num) []byte {
	out = binary.AppendVarint(out, int64(arrow.Decimal128SizeBytes))
	out = binary.BigEndian.AppendUint64(out, uint64(value.HighBits()))
	return binary.BigEndian.AppendUint64(out, value.LowBits())
}
