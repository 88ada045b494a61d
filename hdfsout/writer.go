package hdfsout

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"path"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/internal/fileformat"
	"cassbridge/internal/manifest"
	"cassbridge/internal/parquetwriter"
)

// Writer adds rows to a dump. It is for one goroutine.
type Writer interface {
	// Write does not keep the batch.
	Write(arrow.RecordBatch) error
	// EndSplit says that all rows of a split have been written.
	EndSplit(number int) error
	Close() error
	// Discard gives up what Close has not finished.
	Discard()
}

// NewWriter returns a writer that works beside the dump's others, of which there may be one for each core.
func (d *Dump) NewWriter() (Writer, error) {
	if d.partitions != nil {
		return d.partitions.newWriter()
	}
	return d.newFileWriter()
}

// An encoder writes one format, one file after another.
type encoder interface {
	Begin(io.Writer) error
	Write(arrow.RecordBatch) error
	// Size estimates the file's size if it were ended now.
	Size() int64
	End() error
}

// fileWriter begins a new file when one is full.
type fileWriter struct {
	dump    *Dump
	encoder encoder
	// folder is within the dump's, and may be empty.
	folder string
	// sink is nil between files.
	sink *sink
	// unsaved is the work since its last checkpoint.
	unsaved checkpoint
}

func (d *Dump) newFileWriter() (w *fileWriter, err error) {
	w = &fileWriter{dump: d}
	switch d.options.Format {
	case fileformat.Parquet:
		w.encoder, err = parquetwriter.New(d.inFiles.Arrow.Schema(d.inFiles.Columns), d.options.Compression)
	case fileformat.Avro:
		w.encoder, err = newAvroEncoder(d.inFiles, d.options.Compression)
	default:
		w.encoder = newTextEncoder(d.inFiles.Columns, d.options)
	}
	return w, err
}

func (w *fileWriter) Write(batch arrow.RecordBatch) error {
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

func (d *Dump) fileName(folder string, number int) string {
	name := path.Join(folder, fmt.Sprintf("part-%05d.%s", number, d.options.Format))
	if d.options.Format.IsText() {
		name += d.options.Compression.Extension()
	}
	return name
}

func (w *fileWriter) beginFile() error {
	d := w.dump
	d.mu.Lock()
	name := d.fileName(w.folder, d.begun)
	d.begun++
	d.mu.Unlock()
	if w.folder != "" {
		if err := d.system.MkdirAll(path.Join(d.staging, w.folder)); err != nil {
			return err
		}
	}
	file, err := d.system.Create(path.Join(d.staging, name))
	if err != nil {
		return err
	}
	w.sink = &sink{file: manifest.File{Name: name}, closer: file, buffer: bufio.NewWriterSize(file, 256<<10)}
	return w.encoder.Begin(w.sink)
}

// Close finishes the current file, if there is one.
func (w *fileWriter) Close() error {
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
	if w.dump.resumable {
		w.unsaved.Files = append(w.unsaved.Files, s.file)
	}
	w.dump.mu.Lock()
	defer w.dump.mu.Unlock()
	w.dump.files = append(w.dump.files, s.file)
	return nil
}

// Discard gives up the current file, if there is one.
func (w *fileWriter) Discard() {
	if w.sink != nil {
		_ = w.sink.closer.Close() // The dump is failing for another reason.
	}
	w.sink = nil
}

// sink measures and sums a file on its way out.
type sink struct {
	file   manifest.File
	crc    uint32
	buffer *bufio.Writer
	closer io.Closer
}

func (s *sink) Write(p []byte) (int, error) {
	s.file.Bytes += int64(len(p))
	s.crc = crc32.Update(s.crc, manifest.Castagnoli, p)
	return s.buffer.Write(p)
}

// meter counts what an encoder has written.
type meter struct {
	out  io.Writer
	size int64
}

func (m *meter) Write(p []byte) (int, error) {
	m.size += int64(len(p))
	return m.out.Write(p)
}
