package snapshot

import (
	"context"
	"fmt"
	"sync"

	"cassbridge/internal/filesystem"
)

// maxIdleHandles is well under the usual limit on open files, which a table's SSTables may be far past.
const maxIdleHandles = 256

// storedFile is a component on disk or HDFS.
type storedFile struct {
	handles *handles
	system  filesystem.FS
	path    string
	size    int64
}

func (f *storedFile) Name() string { return f.system.URL(f.path) }

func (f *storedFile) Size() int64 { return f.size }

func (f *storedFile) ReadAt(ctx context.Context, p []byte, offset int64) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	handle, err := f.handles.take(f)
	if err != nil {
		return err
	}
	if n, err := handle.ReadAt(p, offset); n < len(p) {
		_ = handle.Close() // It was only read.
		return fmt.Errorf("%s: offset %d: %w", f.Name(), offset, err)
	}
	f.handles.giveBack(f, handle)
	return nil
}

// handles keeps files open between reads, since opening one on HDFS takes calls to the NameNode.
type handles struct {
	mu   sync.Mutex
	idle map[*storedFile]filesystem.File
}

func (h *handles) take(f *storedFile) (filesystem.File, error) {
	h.mu.Lock()
	handle := h.idle[f]
	delete(h.idle, f)
	h.mu.Unlock()
	if handle != nil {
		return handle, nil
	}
	return f.system.Open(f.path)
}

func (h *handles) giveBack(f *storedFile, handle filesystem.File) {
	h.shrinkTo(maxIdleHandles - 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.idle[f] == nil {
		h.idle[f] = handle
	} else {
		_ = handle.Close() // It was only read.
	}
}

func (h *handles) shrinkTo(count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for f, handle := range h.idle {
		if len(h.idle) <= count {
			return
		}
		_ = handle.Close() // It was only read.
		delete(h.idle, f)
	}
}
