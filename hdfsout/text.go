package hdfsout

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/internal/fileformat"
)

// textEncoder writes CSV, with a header, or JSON lines.
type textEncoder struct {
	columns []*cql.Column
	options Options
	// keys has what comes before each column's value in JSON.
	keys [][]byte

	file                  meter
	out                   io.WriteCloser
	lines, field, escaped []byte
}

func newTextEncoder(columns []*cql.Column, options Options) *textEncoder {
	e := &textEncoder{columns: columns, options: options}
	for i, column := range columns {
		e.keys = append(e.keys, append(arrowconv.AppendJSONString([]byte{"{,"[min(i, 1)]}, column.Name), ':'))
	}
	return e
}

func (e *textEncoder) Begin(file io.Writer) (err error) {
	e.file, e.lines = meter{out: file}, e.lines[:0]
	if e.options.Format == fileformat.CSV {
		for _, column := range e.columns {
			e.lines = append(e.appendField(e.lines, []byte(column.Name)), ',')
		}
		e.lines[len(e.lines)-1] = '\n'
	}
	e.out, err = e.options.Compression.NewWriter(&e.file)
	return err
}

func (e *textEncoder) Write(batch arrow.RecordBatch) error {
	return arrowconv.EachRow(batch, e.columns, func(values [][]byte) error {
		if e.options.Format == fileformat.CSV {
			e.addCSV(values)
		} else {
			e.addJSON(values)
		}
		if len(e.lines) < 64<<10 {
			return nil
		}
		return e.flush()
	})
}

func (e *textEncoder) flush() error {
	_, err := e.out.Write(e.lines)
	e.lines = e.lines[:0]
	return err
}

func (e *textEncoder) Size() int64 { return e.file.size + int64(len(e.lines)) }

func (e *textEncoder) End() error {
	if err := e.flush(); err != nil {
		return err
	}
	return e.out.Close()
}

func (e *textEncoder) addJSON(values [][]byte) {
	for i, value := range values {
		e.lines = arrowconv.JSON.AppendColumn(append(e.lines, e.keys[i]...), e.columns[i], value)
	}
	e.lines = append(e.lines, "}\n"...)
}

// addCSV writes null as nothing, and the empty string as "".
func (e *textEncoder) addCSV(values [][]byte) {
	for i, value := range values {
		switch {
		case value == nil:
		case e.options.Dialect == fileformat.Cqlsh:
			e.field = arrowconv.CqlshField.AppendColumn(e.field[:0], e.columns[i], value)
			e.escaped = appendDisplayEscapes(e.escaped[:0], e.field)
			e.lines = e.appendField(e.lines, e.escaped)
		default:
			e.field = arrowconv.Field.AppendColumn(e.field[:0], e.columns[i], value)
			e.lines = e.appendField(e.lines, e.field)
		}
		e.lines = append(e.lines, ',')
	}
	e.lines[len(e.lines)-1] = '\n'
}

// appendField also quotes a backslash, so that the dialect shows, and spaces that a reader might trim.
func (e *textEncoder) appendField(line, text []byte) []byte {
	if len(text) > 0 && text[0] != ' ' && text[len(text)-1] != ' ' && !bytes.ContainsAny(text, ",\"\r\n\\") {
		return append(line, text...)
	}
	line = append(line, '"')
	for _, c := range text {
		if e.options.Dialect == fileformat.RFC4180 && c == '"' {
			line = append(line, '"')
		} else if e.options.Dialect != fileformat.RFC4180 && (c == '"' || c == '\\') {
			line = append(line, '\\')
		}
		line = append(line, c)
	}
	return append(line, '"')
}

// appendDisplayEscapes does what cqlsh does to text for a terminal, as its COPY TO does.
func appendDisplayEscapes(out, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if short := bytes.IndexByte([]byte("\\\n\r\t"), text[0]); short >= 0 {
			out = append(out, '\\', `\nrt`[short])
		} else if r < ' ' || 0x7f <= r && r <= 0xa0 {
			out = fmt.Appendf(out, `\x%02x`, r)
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}
