// Package snapshot presents one replica's snapshot as SSTables.
package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"cassbridge/sidecar"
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

// List asks a node's sidecar for the files of a snapshot of the table with tableID.
func List(ctx context.Context, client *sidecar.Client, node string, name sidecar.Snapshot, tableID string) (*Replica, error) {
	files, err := client.List(ctx, node, name)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b sidecar.FileInfo) int {
		return cmp.Or(cmp.Compare(a.DataDirIndex, b.DataDirIndex), cmp.Compare(a.FileName, b.FileName))
	})
	replica, digest := &Replica{}, sha256.New()
	// File names repeat across data folders.
	type place struct {
		dataDir    int
		descriptor sstable.Descriptor
	}
	byPlace := map[place]map[string]sstable.File{}
	for _, info := range files {
		file := &remoteFile{client, node, info}
		if _, id := sidecar.SplitTableFolder(info.TableName); id != "" && id != tableID {
			return nil, fmt.Errorf("%s is not of the table with id %s: was it dropped and made again?", file.Name(), tableID)
		}
		descriptor, component, ok := sstable.ParseFileName(info.FileName)
		if !ok {
			return nil, fmt.Errorf("%s is not named like an SSTable", file.Name())
		}
		at := place{info.DataDirIndex, descriptor}
		if byPlace[at] == nil {
			byPlace[at] = map[string]sstable.File{}
			replica.components = append(replica.components, sstable.Components{Descriptor: descriptor, Files: byPlace[at]})
		}
		if byPlace[at][component] = file; component == sstable.DataComponent {
			replica.Bytes += info.Size
		}
		fmt.Fprintln(digest, info.DataDirIndex, info.FileName, info.Size)
	}
	replica.Fingerprint = fmt.Sprintf("%x", digest.Sum(nil)[:8])
	return replica, nil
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

// remoteFile is a component behind a sidecar.
type remoteFile struct {
	client *sidecar.Client
	node   string
	info   sidecar.FileInfo
}

func (f *remoteFile) Name() string {
	return fmt.Sprintf("%s:%s/%s/%s", f.node, f.info.KeySpaceName, f.info.TableName, f.info.FileName)
}

func (f *remoteFile) Size() int64 { return f.info.Size }

func (f *remoteFile) ReadAt(ctx context.Context, p []byte, offset int64) error {
	if err := f.client.ReadAt(ctx, f.node, f.info, p, offset); err != nil {
		return fmt.Errorf("%s: offset %d: %w", f.Name(), offset, err)
	}
	return nil
}
