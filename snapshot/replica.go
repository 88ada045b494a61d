// Package snapshot presents a replica's snapshot, behind a sidecar or in a folder, as SSTables.
package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"sync"

	"golang.org/x/sync/errgroup"

	"cassbridge/sstable"
)

const concurrentOpens = 8

// Replica is a snapshot on one node. It is safe for concurrent use.
type Replica struct {
	// Bytes is the size of its Data.db files.
	Bytes int64
	// Fingerprint is the same for two listings only if their files are.
	Fingerprint string

	components []sstable.Components

	opening sync.Mutex
	tables  []*sstable.Table
}

// listing groups files, given in a fixed order, by SSTable.
type listing struct {
	replica *Replica
	digest  hash.Hash
	byPlace map[sstablePlace]map[string]sstable.File
}

// sstablePlace has the data folder, across which file names repeat.
type sstablePlace struct {
	dataDir    int
	descriptor sstable.Descriptor
}

func newListing() *listing {
	return &listing{&Replica{}, sha256.New(), map[sstablePlace]map[string]sstable.File{}}
}

// add reports whether the file is part of an SSTable.
func (l *listing) add(dataDir int, name string, file sstable.File) bool {
	descriptor, component, ok := sstable.ParseFileName(name)
	if !ok {
		return false
	}
	at := sstablePlace{dataDir, descriptor}
	if l.byPlace[at] == nil {
		l.byPlace[at] = map[string]sstable.File{}
		l.replica.components = append(l.replica.components, sstable.Components{Descriptor: descriptor, Files: l.byPlace[at]})
	}
	if l.byPlace[at][component] = file; component == sstable.DataComponent {
		l.replica.Bytes += file.Size()
	}
	fmt.Fprintln(l.digest, dataDir, name, file.Size())
	return true
}

func (l *listing) finish() *Replica {
	l.replica.Fingerprint = fmt.Sprintf("%x", l.digest.Sum(nil)[:8])
	return l.replica
}

// Check refuses, from the listing alone, a snapshot that cannot be read.
func (r *Replica) Check() error {
	for _, components := range r.components {
		if err := components.Check(); err != nil {
			return err
		}
	}
	return nil
}

// SSTables opens the files on first use.
func (r *Replica) SSTables(ctx context.Context, cache *sstable.Cache) ([]*sstable.Table, error) {
	r.opening.Lock()
	defer r.opening.Unlock()
	if r.tables != nil {
		return r.tables, nil
	}
	tables := make([]*sstable.Table, len(r.components))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentOpens)
	for i, components := range r.components {
		group.Go(func() (err error) {
			tables[i], err = sstable.Open(ctx, components, cache)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r.tables = tables
	return tables, nil
}
