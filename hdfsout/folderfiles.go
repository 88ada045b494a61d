package hdfsout

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"cassbridge/internal/columnar"
	"cassbridge/internal/externalsort"
)

// batchBytes is how many bytes of sorted records make a batch.
const batchBytes = 256 << 10

// writeFolders has one file open for each core.
func (p *partitions) writeFolders(ctx context.Context, create Creator) error {
	if err := p.sorter.Finish(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, slice := range p.sorter.Slices(len(p.sorter.Buffers)) {
		group.Go(func() error { return p.writeSlice(ctx, p.sorter.Merge(ctx, slice), create) })
	}
	return group.Wait()
}

func (p *partitions) writeSlice(ctx context.Context, records *externalsort.Merger, create Creator) error {
	files, err := p.files.newFileWriter(create)
	if err != nil {
		return err
	}
	defer files.Abort()
	w := &folderWriter{files: files, schema: p.schema}
	for _, field := range p.schema.Fields() {
		w.columns = append(w.columns, columnar.NewUnpacker(field.Type))
	}
	for records.Next() {
		if err := w.add(ctx, records.Record()); err != nil {
			return err
		}
	}
	if err := records.Err(); err != nil {
		return err
	}
	return w.endFolder(ctx)
}

// folderWriter joins sorted records into batches, and writes each folder's to files of its own.
type folderWriter struct {
	files  *fileWriter
	schema *arrow.Schema

	// The batch being filled.
	columns     []*columnar.Unpacker
	rows, bytes int
}

func (w *folderWriter) add(ctx context.Context, record []byte) error {
	if folder := folderOf(record); string(folder) != w.files.folder {
		if err := w.endFolder(ctx); err != nil {
			return err
		}
		w.files.folder = string(folder)
	}
	rows, packed := rowsOf(record)
	for _, column := range w.columns {
		packed = column.Add(packed, rows)
	}
	w.rows += rows
	// A null takes one bit in a record, and about four bytes in a batch.
	w.bytes += max(len(record), 4*rows*len(w.columns))
	if w.bytes < batchBytes {
		return nil
	}
	return w.flush(ctx)
}

func (w *folderWriter) flush(ctx context.Context) error {
	if w.rows == 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	arrays := make([]arrow.Array, len(w.columns))
	for i, column := range w.columns {
		arrays[i] = array.MakeFromData(column.Data())
	}
	err := w.files.Write(array.NewRecordBatch(w.schema, arrays, int64(w.rows)))
	for _, column := range w.columns {
		column.Reset()
	}
	w.rows, w.bytes = 0, 0
	return err
}

func (w *folderWriter) endFolder(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	return w.files.Close()
}
