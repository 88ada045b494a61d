// Package hdfsin reads Parquet, Avro, CSV and JSON lines, on HDFS or the local
// disk, into Arrow batches whose fields are named as a table's columns.
package hdfsin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/internal/fileformat"
	"cassbridge/internal/filesystem"
)

// Options say how files are read. The zero value finds all of it out from the files.
type Options struct {
	Format fileformat.Format
	// Columns picks among the columns that a file names, and names those of a CSV file with no header.
	Columns []cql.Name
	// Rename gives the table's column for a file's.
	Rename map[string]string
	// Extra are the names of columns that are wanted besides the table's.
	Extra    []string
	Spelling arrowconv.Spelling

	Dialect   fileformat.Dialect
	Delimiter byte
	// NullText is how null is written, without quotes.
	NullText string
	NoHeader bool
}

// Source is the files of one load.
type Source struct {
	// Bytes is their size.
	Bytes int64

	options Options
	names   *matcher
	files   []*file
	// folders are those that are loaded whole.
	folders []folder
	// systems has one for each NameNode, and the local disk.
	systems   map[string]filesystem.FS
	bytesRead atomic.Int64
}

// Open lists locations, which are files, folders or globs, and checks any dump among them against its manifest.
func Open(ctx context.Context, locations []string, table *cql.Table, options Options) (_ *Source, err error) {
	s := &Source{options: options, systems: map[string]filesystem.FS{}}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.names, err = newMatcher(table, options); err != nil {
		return nil, err
	}
	if err := s.list(ctx, locations); err != nil {
		return nil, err
	}
	return s, s.verifyDumps(ctx)
}

// Close ends the connections.
func (s *Source) Close() {
	for _, system := range s.systems {
		_ = system.Close() // Nothing was written.
	}
}

// Files is their number.
func (s *Source) Files() int { return len(s.files) }

// Columns are the table's columns that Options.Columns leaves in.
func (s *Source) Columns() []*cql.Column { return s.names.selectedColumns() }

// Done is the share that has been read.
func (s *Source) Done() float64 { return min(1, float64(s.bytesRead.Load())/float64(max(s.Bytes, 1))) }

// A stream divides a file into pieces. That takes one worker at a time, and
// little of its time, so several can decode the pieces of one large file.
type stream interface {
	// next returns nil at the end.
	next(w *worker) (piece, error)
	close()
}

// A piece gives its batches to the worker that took it.
type piece func() error

// worker has the buffers of one goroutine.
type worker struct {
	use     func(*Batch) error
	block   []byte
	columns []*textColumn
	folders []*textColumn
}

// reading is a file that workers are at.
type reading struct {
	file *file

	mu      sync.Mutex
	stream  stream
	workers int
	ended   atomic.Bool
}

// Read calls use from several goroutines, each with its number. A batch is valid only during the call.
func (s *Source) Read(ctx context.Context, workers int, use func(worker int, batch *Batch) error) error {
	var mu sync.Mutex
	waiting, current := slices.DeleteFunc(slices.Clone(s.files), func(f *file) bool { return f.isEmpty }), make([]*reading, workers)
	// With no file left to begin, a worker helps with the others'.
	take := func(number int) []*reading {
		mu.Lock()
		defer mu.Unlock()
		if len(waiting) == 0 {
			return slices.DeleteFunc(slices.Concat(current[number+1:], current[:number]), func(r *reading) bool { return r == nil || r.ended.Load() })
		}
		current[number], waiting = &reading{file: waiting[0]}, waiting[1:]
		return []*reading{current[number]}
	}
	group, ctx := errgroup.WithContext(ctx)
	for number := range workers {
		group.Go(func() error {
			w := &worker{use: func(batch *Batch) error {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				} else if err := use(number, batch); err != nil {
					return userError{err}
				}
				return nil
			}}
			for open := take(number); len(open) > 0; open = take(number) {
				if err := open[0].work(ctx, w); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// userError is one from Read's callback, which needs no file name.
type userError struct{ error }

func (r *reading) work(ctx context.Context, w *worker) error {
	r.mu.Lock()
	r.workers++
	r.mu.Unlock()
	defer r.leave()
	for {
		decode, err := r.next(ctx, w)
		if decode != nil {
			err = decode()
		}
		if fromUser, ok := errors.AsType[userError](err); ok {
			return fromUser.error
		} else if err != nil {
			return fmt.Errorf("%s: %w", r.file.url(), err)
		} else if decode == nil {
			return nil
		}
	}
}

func (r *reading) next(ctx context.Context, w *worker) (decode piece, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended.Load() {
		return nil, nil
	}
	if r.stream == nil {
		r.stream, err = r.file.openStream(ctx, true)
	}
	if err == nil {
		decode, err = r.stream.next(w)
	}
	r.ended.Store(decode == nil)
	return decode, err
}

func (r *reading) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.workers--; r.workers == 0 && r.stream != nil {
		r.stream.close()
		r.stream = nil
		r.ended.Store(true)
	}
}
