// Package arrowconv turns CQL values into Arrow arrays and back, and reads and
// writes their text spellings.
package arrowconv

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/cql"
)

// TypeKey is the metadata key that gives a field's CQL type, at every level of nesting.
const TypeKey = "cql.type"

// roleKey is the metadata key that gives a column's cql.Role.
const roleKey = "cql.kind"

const maxPrecision = 38

// Options choose among the Arrow types that a CQL type can take.
type Options struct {
	// Precision and Scale make decimal and varint Arrow decimals, the latter
	// with scale 0. With a Precision of zero they are strings, which lose nothing.
	Precision int32 `json:"precision,omitempty"`
	Scale     int32 `json:"scale,omitempty"`
	// Spark follows the Spark Cassandra Connector: a duration is text, an IPv6
	// address has all its groups, and a tuple's fields are numbered from 0.
	Spark bool `json:"spark,omitempty"`
}

// ParseDecimal reads "precision,scale". The empty string and "string" give the zero Options.
func ParseDecimal(text string) (Options, error) {
	if text == "" || strings.EqualFold(text, "string") {
		return Options{}, nil
	}
	precisionText, scaleText, _ := strings.Cut(text, ",")
	precision, precisionErr := strconv.ParseInt(strings.TrimSpace(precisionText), 10, 32)
	scale, scaleErr := strconv.ParseInt(strings.TrimSpace(scaleText), 10, 32)
	options := Options{Precision: int32(precision), Scale: int32(scale)}
	if precisionErr != nil || scaleErr != nil || precision == 0 || options.Validate() != nil {
		return Options{}, fmt.Errorf("%.200q is no precision and scale: write P,S with 1 <= P <= %d and 0 <= S <= P", text, maxPrecision)
	}
	return options, nil
}

// Validate checks that Arrow has such a decimal.
func (o Options) Validate() error {
	if o.Scale < 0 || o.Scale > o.Precision || o.Precision > maxPrecision {
		return fmt.Errorf("there is no decimal of precision %d and scale %d", o.Precision, o.Scale)
	}
	return nil
}

// Schema is the Arrow schema of batches with these columns. Even key columns
// are nullable: a partition with only static cells has no clustering values.
func (o Options) Schema(columns []*cql.Column) *arrow.Schema {
	fields := make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = o.field(column.Name, column.Type)
		fields[i].Metadata = arrow.NewMetadata([]string{TypeKey, roleKey}, []string{column.Type.String(), string(column.Role)})
	}
	return arrow.NewSchema(fields, nil)
}

func (o Options) field(name string, t *cql.Type) arrow.Field {
	return arrow.Field{
		Name: name, Type: o.dataType(t), Nullable: true,
		Metadata: arrow.NewMetadata([]string{TypeKey}, []string{t.String()}),
	}
}

// durationFields is the struct that a duration becomes.
var durationFields = &cql.Type{
	Kind:       cql.UserType,
	FieldNames: []string{"months", "days", "nanoseconds"},
	Elems:      []*cql.Type{{Kind: cql.Int}, {Kind: cql.Int}, {Kind: cql.BigInt}},
}

func (o Options) dataType(t *cql.Type) arrow.DataType {
	switch t.Kind {
	case cql.Blob:
		return arrow.BinaryTypes.Binary
	case cql.Boolean:
		return arrow.FixedWidthTypes.Boolean
	case cql.TinyInt:
		return arrow.PrimitiveTypes.Int8
	case cql.SmallInt:
		return arrow.PrimitiveTypes.Int16
	case cql.Int:
		return arrow.PrimitiveTypes.Int32
	case cql.BigInt, cql.Counter, cql.Time:
		return arrow.PrimitiveTypes.Int64
	case cql.Float:
		return arrow.PrimitiveTypes.Float32
	case cql.Double:
		return arrow.PrimitiveTypes.Float64
	case cql.Date:
		return arrow.FixedWidthTypes.Date32
	case cql.Timestamp:
		return &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "UTC"}
	case cql.Decimal:
		if o.Precision > 0 {
			return &arrow.Decimal128Type{Precision: o.Precision, Scale: o.Scale}
		}
	case cql.VarInt:
		if o.Precision > 0 {
			return &arrow.Decimal128Type{Precision: o.Precision}
		}
	case cql.Duration:
		if !o.Spark {
			return o.dataType(durationFields)
		}
	case cql.List, cql.Set, cql.Vector:
		return arrow.ListOfField(o.field("element", t.Elems[0]))
	case cql.Map:
		key := o.field("key", t.Elems[0])
		key.Nullable = false
		return arrow.MapOfFields(key, o.field("value", t.Elems[1]))
	case cql.Tuple, cql.UserType:
		fields := make([]arrow.Field, len(t.Elems))
		for i, elem := range t.Elems {
			if fields[i] = o.field(fieldName(t, i), elem); o.Spark && t.Kind == cql.Tuple {
				fields[i].Name = strconv.Itoa(i)
			}
		}
		return arrow.StructOf(fields...)
	}
	return arrow.BinaryTypes.String
}
