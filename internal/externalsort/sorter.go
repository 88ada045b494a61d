// Package externalsort sorts more records than fit in memory.
//
// A record starts with a big-endian 8-byte key that is evenly spread, such as a
// hash. Each goroutine fills a Buffer of its own, which spills sorted runs. A
// run notes where each value of the key's first byte begins, so several
// goroutines can then merge one Slice of the keys each:
//
//	            slice 1        slice 2
//	run 1   | 00 01 ... 7f | 80 ... ff |
//	run 2   | 00  01 ..  7f  | 80 .. ff  |
package externalsort

import (
	"context"
	"encoding/binary"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"cassbridge/internal/scratch"
)

const buckets = 256

// Options bound a sort.
type Options struct {
	// Memory is shared by the Workers, which each fill a buffer and then merge a slice.
	Memory  int64
	Workers int
	// Dir takes the spills. Empty means the system's temporary folder.
	Dir string
	// Compare orders records whose keys are equal. It is called concurrently.
	Compare func(a, b []byte) int
}

// Sorter is one sort: fill its Buffers, call Finish, and Merge each of its Slices.
type Sorter struct {
	// Buffers has one for each worker.
	Buffers []*Buffer

	options Options
	runs    []*run
	files   []*os.File
}

// Key is the number that a record starts with.
func Key(record []byte) uint64 { return binary.BigEndian.Uint64(record) }

// New fails if nothing could be spilled, so that this does not show only hours later.
func New(options Options) (*Sorter, error) {
	s := &Sorter{options: options}
	for range options.Workers {
		file, err := scratch.Create(options.Dir)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.files = append(s.files, file)
		// An eighth is left for the blocks of the runs that are merged.
		s.Buffers = append(s.Buffers, &Buffer{limit: options.Memory / 8 * 7 / int64(options.Workers), compare: options.Compare, spill: runWriter{file: file}})
	}
	return s, nil
}

// Close frees the spills.
func (s *Sorter) Close() {
	closeFiles(s.files)
	s.files = nil
}

func closeFiles(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // Nothing in it is wanted.
	}
}

// Bytes is the size of all records.
func (s *Sorter) Bytes() (total int64) {
	for _, b := range s.Buffers {
		for _, size := range b.bucketBytes {
			total += size
		}
	}
	return total
}

// Finish ends the input. If there are more runs than can be read at once, it merges them into fewer.
func (s *Sorter) Finish(ctx context.Context) error {
	runsWithin := func(memory int64) int { return max(2, int(memory/blockMemory)/s.options.Workers) }
	spilled := 0
	for _, b := range s.Buffers {
		spilled += len(b.runs)
	}
	var group errgroup.Group
	for _, b := range s.Buffers {
		group.Go(func() error {
			if spilled <= runsWithin(s.options.Memory/8) {
				b.sort()
				return nil
			}
			return b.Free() // The merge needs the memory.
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, b := range s.Buffers {
		s.runs = append(s.runs, b.runs...)
	}
	for most := runsWithin(s.options.Memory / 2); len(s.runs) > most; {
		if err := s.mergeRuns(ctx, min(most, (len(s.runs)+most-1)/most)); err != nil {
			return err
		}
	}
	return nil
}

// mergeRuns makes one run of every fanIn.
func (s *Sorter) mergeRuns(ctx context.Context, fanIn int) error {
	inputs, earlier := slices.Collect(slices.Chunk(s.runs, fanIn)), len(s.files)
	merged := make([]*run, len(inputs))
	group, ctx := errgroup.WithContext(ctx)
	for worker := range s.options.Workers {
		file, err := scratch.Create(s.options.Dir)
		if err == nil {
			s.files = append(s.files, file)
		}
		group.Go(func() error {
			out := runWriter{file: file}
			for i := worker; i < len(inputs) && err == nil; i += s.options.Workers {
				in := s.newMerger(ctx, Slice{0, buckets}, inputs[i], nil)
				for in.Next() {
					if err := out.add(in.Record()); err != nil {
						return err
					}
				}
				if err = in.Err(); err == nil {
					merged[i], err = out.finish()
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	closeFiles(s.files[:earlier])
	s.runs, s.files = merged, s.files[earlier:]
	return nil
}

// Slice is a range of keys.
type Slice struct{ from, to int }

// Slices divides the keys, in order, into at most n parts of about equal size.
func (s *Sorter) Slices(n int) (parts []Slice) {
	var sum int64
	total, from := s.Bytes(), 0
	for bucket := range buckets {
		for _, b := range s.Buffers {
			sum += b.bucketBytes[bucket]
		}
		if bucket == buckets-1 || sum < total && sum*int64(n) >= total*int64(len(parts)+1) {
			parts, from = append(parts, Slice{from, bucket + 1}), bucket+1
		}
	}
	return parts
}

// Merge reads a slice, after Finish.
func (s *Sorter) Merge(ctx context.Context, slice Slice) *Merger {
	return s.newMerger(ctx, slice, s.runs, s.Buffers)
}
