package hdfsin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cassbridge/internal/fileformat"
)

const (
	blockSize = 256 << 10
	// maxRecordSize holds a value of 100 MiB in any spelling.
	maxRecordSize = 256 << 20
)

// textReader cuts a text file into blocks of whole records.
type textReader struct {
	decompressor io.Closer
	in           io.Reader
	// rest has been read and not handed out. It starts on line.
	rest  []byte
	line  int64
	ended bool
	// newline is \r only in a file from an old Mac.
	newline byte
}

func newTextReader(file io.Reader, size int64, compression fileformat.Compression) (*textReader, error) {
	if size == 0 && compression != fileformat.None {
		return nil, fmt.Errorf("it is cut short: it has 0 bytes, and even an empty %s file has some", compression)
	}
	plain, err := compression.NewReader(file)
	if err != nil {
		return nil, explainEnd(err)
	}
	return &textReader{decompressor: plain, in: transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), line: 1, newline: '\n'}, nil
}

// explainEnd puts into words a decompressor's failure to find the end of its data.
func explainEnd(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("it is cut short: %w", io.ErrUnexpectedEOF)
	}
	return err
}

func (r *textReader) close() { _ = r.decompressor.Close() } // Its errors came from Read.

// readMore adds as much again as text has, and at least a block.
func (r *textReader) readMore(text []byte) ([]byte, error) {
	if len(text) >= maxRecordSize {
		return nil, fmt.Errorf("line %d: the row is longer than %d MiB; a quote may not be closed", r.line, maxRecordSize>>20)
	}
	want := len(text) + min(max(len(text), blockSize), maxRecordSize-len(text))
	for text = slices.Grow(text, want-len(text)); len(text) < want && !r.ended; {
		n, err := r.in.Read(text[len(text):want])
		if text, r.ended = text[:len(text)+n], errors.Is(err, io.EOF); err != nil && !r.ended {
			return nil, explainEnd(err)
		}
	}
	return text, nil
}

func (r *textReader) countLines(text []byte) int64 {
	return int64(bytes.Count(text, []byte{r.newline}))
}

// skip drops the start of rest.
func (r *textReader) skip(n int) { r.line, r.rest = r.line+r.countLines(r.rest[:n]), r.rest[n:] }

// next fills buffer with records, and returns the line that they start on. The block is empty at the end.
// wholeRecords tells how much of a text is such.
func (r *textReader) next(buffer []byte, wholeRecords func([]byte) (int, error)) (block []byte, line int64, err error) {
	if cap(buffer) > 8*blockSize {
		buffer = nil
	}
	block, line = append(buffer[:0], r.rest...), r.line
	size := 0
	for size == 0 {
		if block, err = r.readMore(block); err != nil {
			return nil, 0, err
		}
		if size, err = wholeRecords(block); err != nil {
			return nil, 0, err
		} else if r.ended {
			size = len(block)
			break
		}
	}
	r.rest, r.line = append(r.rest[:0], block[size:]...), line+r.countLines(block[:size])
	return block[:size], line, nil
}
