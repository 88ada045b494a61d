package hdfsout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/internal/externalsort"
	"cassbridge/internal/fileformat"
)

const (
	sortMemoryPerWorker = 64 << 20
	batchBytes          = 256 << 10
	// maxFolderName is what HDFS and local disks allow.
	maxFolderName = 255
	// maxFolders stops a dump by a column such as an id before it floods the NameNode.
	maxFolders = 100_000
)

var recordType = &cql.Type{Kind: cql.Tuple}

// partitions sorts rows by their folder. Rows come in token order, which scatters
// each folder's, so that writing them as they come would take either an open
// file for every folder or a great many small ones. A record is
//
//	| hash of the folder (8 bytes) | folder | value | value | ...
//
// with each part after its length, as in a tuple.
type partitions struct {
	files *Files
	// inFolder and inFile are places among the dumped columns.
	inFolder, inFile []int
	seed             maphash.Seed
	sorter           *externalsort.Sorter

	mu      sync.Mutex
	writers int
	folders map[uint64]bool
}

func (o Options) folderColumns(rows Rows) (places []int, err error) {
	names := cql.ColumnNames(rows.Columns)
	for _, name := range o.PartitionBy {
		resolved, found := name.Resolve(names)
		if !found {
			return nil, fmt.Errorf("--partition-by: %w column %s among those that are dumped%s", cql.ErrNotFound, name, name.Hint(names))
		}
		place := slices.Index(names, resolved)
		column := rows.Columns[place]
		if slices.Contains(places, place) {
			return nil, fmt.Errorf("--partition-by names %s twice", name)
		} else if column.Type.Kind >= cql.List {
			return nil, fmt.Errorf("--partition-by: a %s cannot name a folder", column.Type)
		}
		places = append(places, place)
	}
	if len(places) == len(rows.Columns) {
		return nil, errors.New("--partition-by leaves no column for the files")
	}
	return places, nil
}

func newPartitions(f *Files) (p *partitions, err error) {
	p = &partitions{files: f, seed: maphash.MakeSeed(), folders: map[uint64]bool{}}
	if p.inFolder, err = f.options.folderColumns(f.rows); err != nil {
		return nil, err
	}
	f.inFiles.Columns = nil
	for place, column := range f.rows.Columns {
		if !slices.Contains(p.inFolder, place) {
			p.inFile, f.inFiles.Columns = append(p.inFile, place), append(f.inFiles.Columns, column)
		}
	}
	workers := runtime.GOMAXPROCS(0)
	p.sorter, err = externalsort.New(externalsort.Options{
		Memory: int64(workers) * sortMemoryPerWorker, Workers: workers, Dir: f.options.TempDir,
		Compare: func(a, b []byte) int {
			first, second := p.parts(a), p.parts(b)
			return bytes.Compare(first.Next(), second.Next())
		},
	})
	return p, err
}

func (p *partitions) parts(record []byte) cql.Elements { return recordType.Elements(record[8:]) }

type partitionWriter struct {
	*partitions
	buffer               *externalsort.Buffer
	known                map[uint64]bool
	folder, text, record []byte
}

func (p *partitions) newWriter() (Writer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writers++; p.writers > len(p.sorter.Buffers) {
		return nil, errors.New("a dump has more writers than cores")
	}
	return &partitionWriter{partitions: p, buffer: p.sorter.Buffers[p.writers-1], known: map[uint64]bool{}, text: []byte{}}, nil
}

// OpenBytes is zero, since no file is written before all rows are sorted.
func (w *partitionWriter) OpenBytes() int64 { return 0 }

func (w *partitionWriter) Close() error { return nil }

func (w *partitionWriter) Abort() {}

func (w *partitionWriter) Write(batch arrow.RecordBatch) error {
	all := w.files.rows.Columns
	return arrowconv.EachRow(batch, all, func(values [][]byte) error {
		w.folder = w.folder[:0]
		for _, i := range w.inFolder {
			if err := w.addFolder(all[i], values[i]); err != nil {
				return err
			}
		}
		hash := maphash.Bytes(w.seed, w.folder)
		if !w.known[hash] {
			if err := w.countFolder(hash); err != nil {
				return err
			}
		}
		w.record = cql.AppendElement(binary.BigEndian.AppendUint64(w.record[:0], hash), w.folder)
		for _, i := range w.inFile {
			w.record = cql.AppendElement(w.record, values[i])
		}
		return w.buffer.Add(w.record)
	})
}

func (w *partitionWriter) addFolder(column *cql.Column, value []byte) error {
	var text []byte
	if value != nil {
		style := arrowconv.Field
		if column.Type.Kind == cql.Blob && w.files.options.Dialect == fileformat.Cqlsh {
			style = arrowconv.CqlshField
		}
		w.text = style.AppendColumn(w.text[:0], column, value)
		if column.Type.Kind == cql.Boolean && len(w.text) == 1 { // For 1 and 0, Hive and Spark write true and false.
			w.text = arrowconv.JSON.Append(w.text[:0], column.Type, value)
		}
		text = w.text
	}
	start := len(w.folder)
	w.folder = append(fileformat.AppendFolder(w.folder, column.Name, text), '/')
	if !utf8.Valid(text) { // Neither HDFS nor the manifest's JSON can hold such a name.
		w.folder = append(w.folder[:start], escapeNonASCII(w.folder[start:])...)
	}
	if len(w.folder)-start-1 > maxFolderName {
		return fmt.Errorf("--partition-by: the folder %.100q would have a name of more than %d bytes", w.folder[start:], maxFolderName)
	}
	return nil
}

func escapeNonASCII(name []byte) (escaped []byte) {
	for _, c := range name {
		if c < utf8.RuneSelf {
			escaped = append(escaped, c)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		}
	}
	return escaped
}

func (w *partitionWriter) countFolder(hash uint64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.known[hash], w.folders[hash] = true, true; len(w.folders) > maxFolders {
		return fmt.Errorf("--partition-by would make more than %d folders; choose columns with fewer values", maxFolders)
	}
	return nil
}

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
	builder, values, size := p.files.inFiles.Arrow.NewBuilder(p.files.inFiles.Columns), make([][]byte, len(p.files.inFiles.Columns)), 0
	flush := func() error {
		if size = 0; builder.Rows() == 0 || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return builder.Flush(files.Write)
	}
	for records.Next() {
		parts := p.parts(records.Record())
		if folder := parts.Next(); string(folder) != files.folder {
			if err := cmp.Or(flush(), files.Close()); err != nil {
				return err
			}
			files.folder = string(folder)
		}
		for i := range values {
			values[i] = parts.Next()
		}
		err := builder.Append(values)
		if size += len(records.Record()); err == nil && size >= batchBytes {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(records.Err(), flush(), files.Close())
}
