package sstable

import (
	"fmt"
	"strconv"
	"strings"

	"cassbridge/cql"
)

// encoding is what it takes to step over a column's values. Their meaning
// comes from the current schema, so even a dropped column needs no more.
type encoding struct {
	width      int
	multiCell  bool
	descending bool
}

const marshalPackage = "org.apache.cassandra.db.marshal."

var classWidths = map[string]int{
	"BooleanType": 1, "Int32Type": 4, "FloatType": 4, "LongType": 8, "DoubleType": 8, "TimestampType": 8, "DateType": 8,
	"UUIDType": 16, "TimeUUIDType": 16, "LegacyTimeUUIDType": 16, "LexicalUUIDType": 16,
}

// parseEncoding reads a Java type such as ReversedType(Int32Type), with each class's package.
func parseEncoding(javaType string) (encoding, error) {
	name, parameters, _ := strings.Cut(strings.TrimSpace(javaType), "(")
	parameters = strings.TrimSuffix(parameters, ")")
	class, _ := strings.CutPrefix(name, marshalPackage)
	switch class {
	case "ReversedType":
		e, err := parseEncoding(parameters)
		e.descending = true
		return e, err
	case "VectorType":
		comma := strings.LastIndexByte(parameters, ',')
		dimension, err := strconv.ParseInt(strings.TrimSpace(parameters[comma+1:]), 10, 32)
		if comma < 0 || err != nil || dimension < 1 {
			break
		}
		element, err := parseEncoding(parameters[:comma])
		if element.width == cql.VariableWidth || err != nil {
			return encoding{width: cql.VariableWidth}, err
		}
		if width := element.width * int(dimension); width <= maxRowSize {
			return encoding{width: width}, nil
		}
	case "ListType", "SetType", "MapType", "UserType":
		return encoding{width: cql.VariableWidth, multiCell: true}, nil
	case "FrozenType", "TupleType", "AsciiType", "UTF8Type", "BytesType", "ByteType", "ShortType", "IntegerType",
		"DecimalType", "SimpleDateType", "TimeType", "DurationType", "InetAddressType", "CounterColumnType":
		return encoding{width: cql.VariableWidth}, nil
	default:
		if width, ok := classWidths[class]; ok {
			return encoding{width: width}, nil
		}
	}
	return encoding{}, fmt.Errorf("the type %.200s is %w", javaType, cql.ErrUnsupported)
}
