package hdfsout

import (
	"bufio"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"path"

	"github.com/apache/arrow-go/v18/arrow"
)

// Writer adds files to a dump, one after another. It is for one goroutine.
type Writer struct {
	dump *Dump
	// These are nil between files.
	sink    *sink
	encoder *parquetEncoder
}

// NewWriter returns a writer that works beside the dump's others.
func (d *Dump) NewWriter() *Writer { return &Writer{dump: d} }

// Write adds a batch, and does not keep it.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	if w.sink == nil {
		if err := w.beginFile(); err != nil {
			return err
		}
	}
	w.sink.file.Rows += batch.NumRows()
	if err := w.encoder.write(batch); err != nil {
		return w.sink.explain(err)
	}
	if w.encoder.size() >= w.dump.options.FileBytes {
		return w.Close()
	}
	return nil
}

func (w *Writer) beginFile() error {
	d := w.dump
	d.mu.Lock()
	name := fmt.Sprintf("part-%05d.parquet", d.begun)
	d.begun++
	d.mu.Unlock()
	file, err := d.system.Create(path.Join(d.staging, name))
	if err != nil {
		return err
	}
	w.sink = &sink{file: File{Name: name}, closer: file, buffer: bufio.NewWriterSize(file, 256<<10)}
	w.encoder, err = newParquetEncoder(w.sink, d.schema)
	return w.sink.explain(err)
}

// Close finishes the current file.
func (w *Writer) Close() error {
	if w.sink == nil {
		return nil
	}
	s := w.sink
	defer w.Discard()
	if err := s.explain(w.encoder.close()); err != nil {
		return err
	}
	if err := s.buffer.Flush(); err != nil {
		return err
	}
	w.sink = nil
	if err := s.closer.Close(); err != nil {
		return err
	}
	s.file.CRC32C = fmt.Sprintf("%08x", s.crc)
	w.dump.mu.Lock()
	defer w.dump.mu.Unlock()
	w.dump.files = append(w.dump.files, s.file)
	return nil
}

// Discard gives up the current file, if there is one.
func (w *Writer) Discard() {
	if w.sink != nil {
		_ = w.sink.closer.Close() // The dump is failing for another reason.
	}
	w.sink, w.encoder = nil, nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sink measures and sums a file on its way out.
type sink struct {
	file   File
	crc    uint32
	buffer *bufio.Writer
	closer io.Closer
	err    error
}

func (s *sink) Write(p []byte) (n int, err error) {
	n, err = s.buffer.Write(p)
	s.file.Bytes += int64(n)
	s.crc = crc32.Update(s.crc, castagnoli, p[:n])
	s.err = cmp.Or(s.err, err)
	return n, err
}

// explain prefers a failed write to what the encoder made of it, or failed to.
func (s *sink) explain(err error) error {
	if s.err != nil || err == nil {
		return s.err
	}
	return fmt.Errorf("write %s: %w", s.file.Name, err)
}
