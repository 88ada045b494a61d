package arrowconv

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"cassbridge/cql"
)

// Style is a way to spell values.
type Style uint8

// The styles.
const (
	// Field is what DSBulk puts in a CSV field, before quoting.
	Field Style = iota
	// JSON is DSBulk's.
	JSON
	// CqlshField is what cqlsh's COPY TO puts in a CSV field, before escaping.
	CqlshField
	// cqlshLiteral is for the parts of a nested CqlshField.
	cqlshLiteral
)

// Append spells a well-formed value. A field cannot be null.
func (s Style) Append(text []byte, t *cql.Type, value []byte) []byte {
	return s.appendValue(text, t, value, false)
}

// AppendKey spells a key's value so that a load of the dump gives the same bytes. A short tuple or user
// type stays short, and a value that no literal gives is written as CQL would take it: blobAsInt(0x).
func (s Style) AppendKey(text []byte, t *cql.Type, value []byte) []byte {
	return s.appendValue(text, t, value, true)
}

// AppendColumn is AppendKey for a column of the primary key, and Append for any other.
func (s Style) AppendColumn(text []byte, column *cql.Column, value []byte) []byte {
	return s.appendValue(text, column.Type, value, column.IsKey())
}

func (s Style) appendValue(text []byte, t *cql.Type, value []byte, isKey bool) []byte {
	isText := t.Kind == cql.Text || t.Kind == cql.ASCII
	switch {
	case isKey && !isText && needsBlobCall(t, value):
		return s.appendBlobCall(text, t, value)
	case value == nil || len(value) == 0 && !isText && t.Kind != cql.Blob:
		return append(text, "null"...)
	case t.Kind >= cql.List && s >= CqlshField:
		return cqlshLiteral.appendNested(text, t, value, ", ", ": ", isKey)
	case t.Kind == cql.Vector && s == Field: // DSBulk needs the space.
		return JSON.appendNested(text, t, value, ", ", ":", isKey)
	case t.Kind >= cql.List:
		return JSON.appendNested(text, t, value, ",", ":", isKey)
	case isText && s == JSON:
		return AppendJSONString(text, value)
	case isText && s == cqlshLiteral:
		return append(append(append(text, '\''), bytes.ReplaceAll(value, []byte("'"), []byte("''"))...), '\'')
	case isText:
		return append(text, value...)
	}
	if quote := s.quoteFor(t.Kind, value); quote != 0 {
		return append(s.appendScalar(append(text, quote), t.Kind, value), quote)
	}
	return s.appendScalar(text, t.Kind, value)
}

func (s Style) quoteFor(kind cql.Kind, value []byte) byte {
	switch {
	case s == cqlshLiteral && (kind == cql.Inet || kind == cql.Timestamp || kind == cql.Date || kind == cql.Time):
		return '\''
	case s != JSON, integerSizes[kind] > 0, kind == cql.VarInt, kind == cql.Decimal, kind == cql.Boolean:
		return 0
	case kind == cql.Float || kind == cql.Double:
		if f := floatOf(value); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return 0
		}
	}
	return '"'
}

func floatOf(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(value))
}

func (s Style) appendScalar(text []byte, kind cql.Kind, value []byte) []byte {
	switch kind {
	case cql.Boolean:
		return append(text, [...][2]string{{"0", "1"}, {"false", "true"}, {"False", "True"}, {"False", "True"}}[s][min(value[0], 1)]...)
	case cql.Float, cql.Double:
		return appendFloatText(text, floatOf(value), 8*len(value))
	case cql.VarInt:
		return appendDecimalText(text, value, 0)
	case cql.Decimal:
		return appendDecimalText(text, value[4:], signedInteger(value[:4]))
	case cql.UUID, cql.TimeUUID:
		return appendUUID(text, value)
	case cql.Inet:
		return appendAddress(text, value, false)
	case cql.Blob:
		if s >= CqlshField {
			return hex.AppendEncode(append(text, "0x"...), value)
		}
		return base64.StdEncoding.AppendEncode(text, value)
	case cql.Date:
		return appendTimeText(text, time.Unix((int64(binary.BigEndian.Uint32(value))-dateOffset)*secondsPerDay, 0), time.DateOnly)
	case cql.Time:
		return appendClockText(text, signedInteger(value))
	case cql.Timestamp:
		if s >= CqlshField {
			return appendTimeText(text, time.UnixMilli(signedInteger(value)), "2006-01-02 15:04:05.000-0700")
		}
		return appendTimeText(text, time.UnixMilli(signedInteger(value)), time.RFC3339Nano)
	case cql.Duration:
		months, days, nanoseconds, _ := cql.SplitDuration(value)
		return appendDurationText(text, months, days, nanoseconds)
	}
	return strconv.AppendInt(text, signedInteger(value), 10)
}

func appendTimeText(text []byte, t time.Time, layout string) []byte {
	const year10000 = 253_402_300_800
	if t.Unix() >= year10000 {
		text = append(text, '+') // ISO 8601 asks for it.
	}
	return t.UTC().AppendFormat(text, layout)
}

func appendClockText(text []byte, nanoseconds int64) []byte {
	if nanoseconds < 0 || nanoseconds >= secondsPerDay*1e9 {
		return strconv.AppendInt(text, nanoseconds, 10)
	}
	return time.Unix(0, nanoseconds).UTC().AppendFormat(text, "15:04:05.999999999")
}

// appendFloatText follows Java: 2.0, 0.001, 1.0E-4, 1.0E7.
func appendFloatText(text []byte, value float64, size int) []byte {
	switch {
	case math.IsInf(value, 1):
		return append(text, "Infinity"...)
	case math.IsInf(value, -1):
		return append(text, "-Infinity"...)
	case math.IsNaN(value):
		return append(text, "NaN"...)
	}
	format := byte('f')
	if magnitude := math.Abs(value); magnitude != 0 && (magnitude < 1e-3 || magnitude >= 1e7) {
		format = 'e'
	}
	var scratch [32]byte
	digits, exponentText, hasExponent := bytes.Cut(strconv.AppendFloat(scratch[:0], value, format, -1, size), []byte("e"))
	if text = append(text, digits...); bytes.IndexByte(digits, '.') < 0 {
		text = append(text, ".0"...)
	}
	if !hasExponent {
		return text
	}
	exponent, _ := strconv.ParseInt(string(exponentText), 10, 64)
	return strconv.AppendInt(append(text, 'E'), exponent, 10)
}

func (s Style) appendNested(text []byte, t *cql.Type, value []byte, comma, colon string, isKey bool) []byte {
	brackets := "[]"
	if t.Kind == cql.Map || t.Kind == cql.UserType || t.Kind == cql.Set && s == cqlshLiteral {
		brackets = "{}"
	} else if t.Kind == cql.Tuple && s == cqlshLiteral {
		brackets = "()"
	}
	text = append(text, brackets[0])
	parts := t.Elements(value)
	for i := range parts.Len {
		if isKey && parts.AtEnd() {
			break
		}
		elem, part := t.Elems[i%len(t.Elems)], parts.Next()
		if t.Kind == cql.Map && i%2 == 1 {
			text = append(text, colon...)
		} else if i > 0 {
			text = append(text, comma...)
		}
		switch {
		case t.Kind == cql.Map && i%2 == 0 && s == JSON:
			text = AppendJSONString(text, Field.appendValue(nil, elem, part, isKey))
		case t.Kind != cql.UserType:
			text = s.appendValue(text, elem, part, isKey)
		case s == JSON || cql.Quote(t.FieldNames[i]) != t.FieldNames[i]:
			text = s.appendValue(append(AppendJSONString(text, t.FieldNames[i]), colon...), elem, part, isKey)
		default:
			text = s.appendValue(append(append(text, t.FieldNames[i]...), colon...), elem, part, isKey)
		}
	}
	return append(text, brackets[1])
}

// AppendJSONString quotes a string. Bytes that are not UTF-8 stay as they are,
// where a JSON library would put U+FFFD and lose them.
func AppendJSONString[Text ~string | ~[]byte](text []byte, value Text) []byte {
	text = append(text, '"')
	start := 0
	for i := range len(value) {
		c := value[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		text, start = append(append(text, value[start:i]...), '\\'), i+1
		if short := bytes.IndexByte([]byte("\"\\\n\r\t"), c); short >= 0 {
			text = append(text, `"\nrt`[short])
		} else {
			text = hex.AppendEncode(append(text, "u00"...), []byte{c})
		}
	}
	return append(append(text, value[start:]...), '"')
}
