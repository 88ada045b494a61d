package hdfsout

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"path"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/internal/parquetwriter"
)

// Writer adds files to a dump, one after another. It is for one goroutine.
type Writer struct {
	dump    *Dump
	encoder *parquetwriter.Writer
	// sink is nil between files.
	sink *sink
}

// NewWriter returns a writer that works beside the dump's others.
func (d *Dump) NewWriter() (*Writer, error) {
	encoder, err := parquetwriter.New(d.schema)
	return &Writer{dump: d, encoder: encoder}, err
}

// Write adds a batch, and does not keep it.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	if w.sink == nil {
		if err := w.beginFile(); err != nil {
			return err
		}
	}
	w.sink.file.Rows += batch.NumRows()
	if err := w.encoder.Write(batch); err != nil || w.encoder.Size() < w.dump.options.FileBytes {
		return err
	}
	return w.Close()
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
	return w.encoder.Begin(w.sink)
}

// Close finishes the current file, if there is one.
func (w *Writer) Close() error {
	if w.sink == nil {
		return nil
	}
	s := w.sink
	defer w.Discard()
	if err := w.encoder.End(); err != nil {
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
	w.sink = nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sink measures and sums a file on its way out.
type sink struct {
	file   File
	crc    uint32
	buffer *bufio.Writer
	closer io.Closer
}

func (s *sink) Write(p []byte) (int, error) {
	s.file.Bytes += int64(len(p))
	s.crc = crc32.Update(s.crc, castagnoli, p)
	return s.buffer.Write(p)
}
