package recordwriter

import (
	"bytes"
	"context"
	"math"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"cassbridge/cluster"
	"cassbridge/internal/externalsort"
	"cassbridge/internal/panics"
	"cassbridge/sstable"
)

const (
	// bytesPerWorker keeps a small load on a large machine from becoming many tiny SSTables.
	bytesPerWorker = 32 << 20
	progressBytes  = 4 << 20

	// With DeliverEarly, a node gets up to about earlyFiles SSTables, if each then has earlyFileBytes.
	earlyFiles     = 16
	earlyFileBytes = 64 << 20
)

// Write ends the input, and delivers each replica's SSTables. It returns the
// number of rows that had the key of an earlier one.
func (w *Writer) Write(ctx context.Context, ring []cluster.Ownership, output Output) (duplicates int64, err error) {
	if err := w.sorter.Finish(ctx); err != nil {
		return 0, err
	}
	job := &outputJob{Writer: w, Output: output, routes: newRoutes(ring), totalBytes: w.sorter.Bytes()}
	job.format = sstable.WriterOptions{
		Table: w.options.Table, Storage: w.options.Storage, MinTimestamp: math.MaxInt64, Now: uint32(w.options.Clock.Unix()),
		TempDir: w.options.TempDir,
	}
	for _, in := range w.Inputs {
		job.format.MinTimestamp = min(job.format.MinTimestamp, in.minTimestamp-1)
		job.format.LateExpiry = job.format.LateExpiry || w.options.Clock.Unix()+in.maxTTL > sstable.MaxExpiryNB
	}
	laneBytes := int64(float64(job.totalBytes) * job.routes.widestShare)
	job.fileBytes = w.options.FileBytes
	if output.DeliverEarly {
		job.fileBytes = min(job.fileBytes, max(laneBytes/earlyFiles, earlyFileBytes))
	}
	job.group, ctx = errgroup.WithContext(ctx)
	for _, slice := range w.sorter.Slices(min(w.options.Workers, 1+int(laneBytes/bytesPerWorker))) {
		job.group.Go(func() (err error) {
			defer panics.Recover(&err)
			return job.writeSlice(ctx, slice)
		})
	}
	err = job.group.Wait()
	return job.duplicates.Load(), err
}

type outputJob struct {
	*Writer
	Output
	routes     *routes
	format     sstable.WriterOptions
	totalBytes int64
	// fileBytes is the size at which a new SSTable is begun.
	fileBytes int64
	// group runs the slices and the deliveries.
	group *errgroup.Group

	generation, duplicates atomic.Int64
}

// sliceWriter takes one slice's records in order, and has an SSTable open for each lane.
type sliceWriter struct {
	*outputJob
	open []*laneWriter
	// window is the current compaction window, as windowBitsOf gives it.
	window uint64
	// deletesPartitions is set if each partition starts with its deletion.
	deletesPartitions bool

	// The current partition. It is begun in the files of its lanes when its first row is whole.
	key                  []byte
	lanes                []int
	begun                bool
	earliest, duplicates int64
	static, regular      *rowBuilder
}

func (j *outputJob) writeSlice(ctx context.Context, slice externalsort.Slice) error {
	table := j.options.Table
	mayHaveStamps := slices.ContainsFunc(j.Inputs, func(in *Input) bool { return in.times.everBound })
	w := &sliceWriter{
		outputJob: j, open: j.newLaneWriters(),
		static:            newRowBuilder(table.Static, 0, j.format.Now, mayHaveStamps),
		regular:           newRowBuilder(table.Regular, len(table.Clustering), j.format.Now, mayHaveStamps),
		deletesPartitions: j.options.ReplacePartitions,
	}
	defer func() {
		for _, lane := range w.open {
			lane.close()
		}
		j.duplicates.Add(w.duplicates)
	}()
	records, unreported := j.sorter.Merge(ctx, slice), 0
	for records.Next() {
		if err := w.add(ctx, records.Record()); err != nil {
			return err
		}
		if unreported += len(records.Record()); unreported >= progressBytes {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if j.Progress != nil {
				j.Progress(float64(unreported) / float64(j.totalBytes))
			}
			unreported = 0
		}
	}
	if err := records.Err(); err != nil {
		return err
	}
	return w.deliverAll(ctx)
}

// deliverAll ends the current partition, and every SSTable that is open.
func (w *sliceWriter) deliverAll(ctx context.Context) error {
	if err := w.endPartition(ctx); err != nil {
		return err
	}
	w.key = w.key[:0]
	for _, lane := range w.open {
		if err := lane.deliver(ctx); err != nil {
			return err
		}
	}
	return nil
}

// enterWindow begins new SSTables if a record is the first of its compaction window.
func (w *sliceWriter) enterWindow(ctx context.Context, record []byte) error {
	window := windowBitsOf(record)
	if window == w.window {
		return nil
	}
	if err := w.deliverAll(ctx); err != nil {
		return err
	}
	w.window = window
	if !w.hasDeletionsWindow() {
		return nil
	}
	deletions, err := w.windows.keyBits(deletionsWindow)
	w.deletesPartitions = window == deletions
	return err
}

func (w *sliceWriter) add(ctx context.Context, record []byte) error {
	if w.layout.timeWindow != 0 {
		if err := w.enterWindow(ctx, record); err != nil {
			return err
		}
		record = record[windowKeySize:]
	}
	key, kind, rows := splitRecord(record)
	row, rows := nextRow(rows)
	s, values := w.layout.splitRow(row)
	if !bytes.Equal(key, w.key) {
		if err := w.endPartition(ctx); err != nil {
			return err
		}
		w.key = append(w.key[:0], key...)
		w.lanes = w.routes.find(tokenOf(record))
		w.earliest = s.timestamp
	}
	if kind == headKind {
		w.static.apply(w.static.hold(values), s)
		return nil
	}

	// Only a record's first row can repeat the row before, and only its last can be repeated.
	if w.repeatsRow(values) {
		w.duplicates++
	} else if err := w.endRow(); err != nil {
		return err
	}
	for len(rows) > 0 {
		w.applyRow(values, s)
		if err := w.endRow(); err != nil {
			return err
		}
		row, rows = nextRow(rows)
		s, values = w.layout.splitRow(row)
	}
	w.applyRow(w.regular.hold(values), s)
	return nil
}

// repeatsRow reports whether values start with the clustering of the row that is being built.
func (w *sliceWriter) repeatsRow(values []byte) bool {
	if !w.regular.begun {
		return false
	}
	for i, column := range w.options.Table.Clustering {
		var value []byte
		_, value, values = nextValue(values)
		if column.Compare(value, w.regular.row.Clustering[i]) != 0 {
			return false
		}
	}
	return true
}

func (w *sliceWriter) applyRow(values []byte, s stamp) {
	live := w.regular.apply(values, s)
	if w.options.Table.Schema.Compact == "" {
		w.regular.row.Liveness = live
	}
}

func (w *sliceWriter) endRow() error {
	if !w.regular.begun {
		return nil
	}
	if w.regular.finish() || w.regular.row.Liveness != absent {
		if !w.begun {
			w.static.finish()
			if err := w.beginPartition(); err != nil {
				return err
			}
		}
		for _, lane := range w.lanes {
			w.open[lane].Add(&w.regular.row)
		}
	}
	w.regular.reset()
	return nil
}

func (w *sliceWriter) beginPartition() error {
	deletedAt := sstable.NoTimestamp
	if w.deletesPartitions {
		deletedAt = w.earliest - 1
	}
	for _, lane := range w.lanes {
		if err := w.open[lane].begin(); err != nil {
			return err
		}
		w.open[lane].BeginPartition(w.key, deletedAt, &w.static.row)
	}
	w.begun = true
	return nil
}

func (w *sliceWriter) endPartition(ctx context.Context) error {
	if len(w.key) == 0 {
		return nil
	}
	if err := w.endRow(); err != nil {
		return err
	}
	if !w.begun && (w.static.finish() || w.deletesPartitions) {
		if err := w.beginPartition(); err != nil {
			return err
		}
	}
	for i := 0; w.begun && i < len(w.lanes); i++ {
		t := w.open[w.lanes[i]]
		err := t.EndPartition()
		if err == nil && t.isFull() {
			err = t.deliver(ctx)
		}
		if err != nil {
			return err
		}
	}
	w.begun = false
	w.static.reset()
	return nil
}
