package hdfsin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/arrowconv"
	"cassbridge/internal/fileformat"
	"cassbridge/internal/problem"
)

// csvStream reads as RFC 4180 up to the first backslash, since the dialects
// agree until then. Only a file that has one is searched for its dialect.
type csvStream struct {
	*input
	syntax csvSyntax
	// columns has one for each field.
	columns []column
	// unnamed are the fields that must be empty, as the header's are.
	unnamed []int
	// firstRow is where the rows start in the text, and headerLine what is just above them.
	firstRow   int
	headerLine []byte
	nullText   []byte
	// dialects is nil once the syntax is settled.
	dialects func() ([]fileformat.Dialect, error)
}

func openCSV(ctx context.Context, in *input, w *worker) (_ stream, err error) {
	options := in.source.options
	c := &csvStream{input: in, syntax: csvSyntax{dialect: options.Dialect, delimiter: options.Delimiter}, nullText: []byte(options.NullText)}
	if in.dump != nil {
		c.syntax, c.nullText = csvSyntax{dialect: in.dump.Dialect, delimiter: ','}, nil
	}
	given := c.syntax.dialect
	if in.text, err = in.newTextReader(ctx, in.handle, in.isMain); err != nil {
		return nil, err
	}
	in.text.runawayCause = "a quote that is not closed"
	if err := c.readHeader(w); err != nil {
		return nil, err
	}
	if given == fileformat.Cqlsh && in.dump != nil {
		in.spelling.Blobs = arrowconv.Hex
	}
	in.writer = func() fileformat.Dialect { return given }
	if given == "" {
		c.syntax.dialect = fileformat.RFC4180
		syntax := c.syntax
		dialects := sync.OnceValues(func() ([]fileformat.Dialect, error) { return c.detectDialect(ctx, syntax) })
		c.dialects, in.writer = dialects, func() fileformat.Dialect {
			if found, _ := dialects(); len(found) == 1 { // The stream reports an error when it gets there.
				return found[0]
			}
			return ""
		}
	}
	return c, nil
}

func (c *csvStream) next(w *worker) (piece, error) {
	block, line, err := c.text.next(w, func(text []byte) (int, error) {
		if c.dialects != nil && bytes.IndexByte(text, '\\') >= 0 {
			found, err := c.dialects()
			if err != nil {
				return 0, err
			}
			c.syntax.dialect, c.dialects = found[0], nil
		}
		return c.syntax.wholeRecords(text), nil
	})
	if len(block) == 0 {
		return nil, err
	}
	syntax := c.syntax
	return func() (err error) {
		for len(block) > 0 && err == nil {
			block, line, err = c.decodeBatch(w, syntax, block, line)
		}
		return err
	}, nil
}

// decodeBatch hands on the block's first rows, and returns the others and the line that they start on.
func (c *csvStream) decodeBatch(w *worker, syntax csvSyntax, block []byte, line int64) (rest []byte, restLine int64, err error) {
	mostRows := textBatchRows(len(c.columns))
	b := &Batch{first: line, lines: make([]int64, 0, min(mostRows, len(block)))}
	var fields []arrow.Field
	var places []int
	var values []*flatColumn
	for i, column := range c.columns {
		if column.name != "" {
			b.columns, fields = append(b.columns, column), append(fields, textField(column.name))
			places, values = append(places, i), append(values, reuse(&w.columns, len(values)))
		}
	}
	var record csvRecord
	for len(block) > 0 && len(b.lines) < mostRows {
		syntax.read(&record, block)
		text := block[:record.size]
		// In a dump, such a row has its key in the folders' names.
		if c.dump != nil || !record.isBlank() {
			fault := c.check(&record, text)
			if fault != nil {
				b.Faults = append(b.Faults, Fault{Row: len(b.lines), Reason: fault, text: bytes.TrimRight(text, "\r\n")})
			}
			for i, place := range places {
				var value []byte
				if fault == nil && !record.fields[place].isNull(c.nullText) {
					value = record.fields[place].text
				}
				values[i].add(value)
			}
			b.lines = append(b.lines, line)
		}
		block = block[record.size:]
		if record.ended && !record.spansLines {
			line++
		} else {
			line += c.text.countLines(text)
		}
	}
	arrays := make([]arrow.Array, len(values))
	for i, column := range values {
		arrays[i] = column.array(arrow.BinaryTypes.String)
	}
	return block, line, c.emit(w, b, fields, arrays, len(b.lines))
}

func (c *csvStream) check(record *csvRecord, text []byte) error {
	if !record.fits(len(c.columns)) {
		line, _, _ := bytes.Cut(text, []byte{c.text.newline})
		return fmt.Errorf("%w, in %.100q", cmp.Or(record.broken, fmt.Errorf("there are %d fields where %d are expected", len(record.fields), len(c.columns))), line)
	}
	if len(c.headerLine) > 0 && len(text) <= len(c.headerLine)+2 && bytes.Equal(bytes.TrimSpace(text), c.headerLine) {
		return errors.New("the row repeats the header")
	}
	for _, place := range c.unnamed {
		if text := record.fields[place].text; len(text) > 0 {
			return problem.UnwantedColumn.Errorf("field %d, %.100q, has no name in the header", place+1, text)
		}
	}
	return nil
}
