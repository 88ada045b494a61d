package recordwriter

import (
	"context"
	"io"
	"os"
	"strconv"

	"cassbridge/internal/panics"
	"cassbridge/internal/scratch"
	"cassbridge/sstable"
)

// laneWriter writes one slice's SSTables for one lane. It fills the next while the last is delivered.
type laneWriter struct {
	// Writer is nil between SSTables.
	*sstable.Writer
	job   *outputJob
	nodes []string
	files scratchFiles
	// delivering is full while an SSTable is on its way.
	delivering chan struct{}
}

// scratchFiles hold the components that are too large for memory.
type scratchFiles struct{ data, index *os.File }

func (f scratchFiles) close() {
	_, _ = f.data.Close(), f.index.Close() // They were delivered, or are not wanted.
}

func (j *outputJob) newLaneWriters() (writers []*laneWriter) {
	for _, nodes := range j.routes.lanes {
		writers = append(writers, &laneWriter{job: j, nodes: nodes, delivering: make(chan struct{}, 1)})
	}
	return writers
}

// begin starts an SSTable, unless one is open.
func (w *laneWriter) begin() (err error) {
	if w.Writer != nil {
		return nil
	} else if w.files.data, err = scratch.Create(w.job.options.TempDir); err != nil {
		return err
	} else if w.files.index, err = scratch.Create(w.job.options.TempDir); err != nil {
		return err
	}
	w.Writer, err = sstable.NewWriter(w.job.format, w.files.data, w.files.index)
	return err
}

// deliver finishes the open SSTable, if there is one, and returns once that is on its way.
func (w *laneWriter) deliver(ctx context.Context) error {
	if w.Writer == nil {
		return nil
	}
	components, err := w.Finish()
	if err != nil {
		return err
	}
	name := sstable.Descriptor{Version: w.job.format.Version(), Generation: strconv.FormatInt(w.job.generation.Add(1), 10), Format: "big"}
	finished := SSTable{Nodes: w.nodes, Files: map[string]*io.SectionReader{}}
	for component, contents := range components {
		finished.Files[name.String()+"-"+component] = contents
	}
	select {
	case w.delivering <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	files := w.files
	w.Writer, w.files = nil, scratchFiles{}
	w.job.group.Go(func() (err error) {
		defer panics.Recover(&err)
		defer func() { <-w.delivering }()
		defer files.close()
		return w.job.Deliver(ctx, finished)
	})
	return nil
}
