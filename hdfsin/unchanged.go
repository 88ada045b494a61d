package hdfsin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"cassbridge/internal/filesystem"
)

// A load must read one state of its input: that of the listing. So each file's
// version is noted when it is listed, and compared
//
//   - whenever the file is opened, which stops a load soon after a folder is replaced,
//   - when reading it fails, since the change is then the cause to report,
//   - and for all files after the last row, which catches every other change.
//
// Files that appear after the listing are not part of the load.

// ErrChanged marks input that did not stay as it was listed.
var ErrChanged = errors.New("the input changed during the load")

func (f *file) changed(how string) error {
	return fmt.Errorf("%w: %s %s; load again once nothing writes to it", ErrChanged, f.url(), how)
}

// compare takes the result of looking the file up.
func (f *file) compare(info fs.FileInfo, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f.changed("was removed")
	case err != nil:
		return err
	case info.Size() != f.listed.Size:
		return f.changed(fmt.Sprintf("had %d bytes and now has %d", f.listed.Size, info.Size()))
	case filesystem.VersionOf(info) != f.listed:
		return f.changed("was replaced or modified")
	}
	return nil
}

func (f *file) checkUnchanged() error { return f.compare(f.system.Follow(f.path)) }

func (s *Source) checkUnchanged(ctx context.Context) error {
	for _, f := range s.files {
		if err := cmp.Or(context.Cause(ctx), f.checkUnchanged()); err != nil {
			return err
		}
	}
	return nil
}

// blameChange returns what a check found in place of the failure, if that is a change.
func blameChange(failure, checked error) error {
	if errors.Is(checked, ErrChanged) {
		return checked
	}
	return failure
}

// open fails unless it finds the file that was listed.
func (f *file) open(ctx context.Context, isProgress bool) (filesystem.File, error) {
	handle, err := f.system.Open(f.path)
	if err != nil {
		return nil, f.compare(nil, err)
	}
	if err := f.compare(handle.Stat()); err != nil {
		_ = handle.Close() // It was not read.
		return nil, err
	}
	opened := &openFile{File: handle, ctx: ctx, file: f, progress: new(atomic.Int64)}
	if isProgress {
		opened.progress = &f.source.bytesRead
	}
	return opened, nil
}

// openFile adds what is read to a Source's progress, stops when the job does, and must end at the listed size.
type openFile struct {
	filesystem.File
	ctx      context.Context
	file     *file
	progress *atomic.Int64
	position int64
}

func (o *openFile) Read(p []byte) (int, error) {
	if o.ctx.Err() != nil {
		return 0, context.Cause(o.ctx)
	}
	n, err := o.File.Read(p)
	o.progress.Add(int64(n))
	o.position += int64(n)
	// Only a read shows the bytes of an HDFS file that is still being written.
	switch size := o.file.listed.Size; {
	case o.position > size:
		return 0, o.file.changed(fmt.Sprintf("has grown past the %d bytes that it had", size))
	case o.position < size && errors.Is(err, io.EOF):
		return 0, o.file.changed(fmt.Sprintf("had %d bytes and now ends at %d", size, o.position))
	}
	return n, err
}

func (o *openFile) ReadAt(p []byte, offset int64) (int, error) {
	if o.ctx.Err() != nil {
		return 0, context.Cause(o.ctx)
	}
	n, err := o.File.ReadAt(p, offset)
	o.progress.Add(int64(n))
	return n, err
}
