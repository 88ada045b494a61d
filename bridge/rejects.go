package bridge

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"sync"

	"cassbridge/hdfsin"
	"cassbridge/internal/filesystem"
)

// shownRejects is how many bad rows a dry run logs.
const shownRejects = 20

// rejects counts a load's bad rows, and keeps them in a file that is made for the first.
type rejects struct {
	most   int64
	dryRun bool
	log    *slog.Logger
	// system is nil if no file is wanted.
	system filesystem.FS
	path   string

	mu     sync.Mutex
	count  int64
	first  error
	file   io.WriteCloser
	buffer *bufio.Writer
	// written is the file's URL, once there is one.
	written string
}

func (l *load) newRejects(ctx context.Context) (r *rejects, err error) {
	r = &rejects{most: l.request.MaxRejects, dryRun: l.request.DryRun, log: l.log}
	if r.dryRun && l.request.Rejects == "" || !r.dryRun && r.most == 0 {
		return r, nil
	}
	if r.system, r.path, err = filesystem.Open(ctx, cmp.Or(l.request.Rejects, "rejects-"+l.upload.ID+".jsonl")); err != nil {
		return nil, err
	}
	if _, err = r.system.Stat(r.path); err == nil {
		err = fmt.Errorf("%s already exists; give --rejects a new name", r.system.URL(r.path))
	} else if errors.Is(err, fs.ErrNotExist) {
		err = r.system.CheckWritable(path.Dir(r.path))
	}
	if err != nil {
		r.discard()
	}
	return r, err
}

// add fails at the first row too many, except in a dry run, which goes on to count them all.
func (r *rejects) add(row *hdfsin.Rejection) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count, r.first = r.count+1, cmp.Or[error](r.first, row)
	switch {
	case r.dryRun && r.count > 1 && r.count <= shownRejects:
		r.log.Warn("bad row", "error", row)
	case !r.dryRun && r.most == 0:
		return fmt.Errorf("%w (nothing was imported; --max-rejects lets bad rows pass into a file)", row)
	case !r.dryRun && r.count > r.most:
		return fmt.Errorf("%w (nothing was imported: that is more bad rows than the %d of --max-rejects, which are in %s)", row, r.most, r.written)
	}
	if r.system == nil {
		return nil
	}
	if r.file == nil {
		if err := r.system.MkdirAll(path.Dir(r.path)); err != nil {
			return err
		}
		if r.file, err = r.system.Create(r.path); err != nil {
			return err
		}
		r.buffer, r.written = bufio.NewWriter(r.file), r.system.URL(r.path)
	}
	_, err = r.buffer.Write(row.JSON)
	return err
}

// close makes the file durable, and returns the outcome of the read that err ended.
func (r *rejects) close(err error) error {
	if r.file != nil {
		err = cmp.Or(err, r.buffer.Flush(), r.file.Close())
	}
	if err == nil && r.count > r.most {
		return fmt.Errorf("%w (bad rows in all: %d)", r.first, r.count)
	} else if err == nil && r.dryRun && r.count > 0 {
		r.log.Warn("bad row", "error", r.first)
	}
	return err
}

func (r *rejects) discard() {
	if r.system != nil {
		_ = r.system.Close() // The file has been closed, with its error.
	}
}
