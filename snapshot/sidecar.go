package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"cassbridge/sidecar"
)

// List asks a node's sidecar for the files of a snapshot of the table with tableID.
func List(ctx context.Context, client *sidecar.Client, node string, name sidecar.Snapshot, tableID string) (*Replica, error) {
	files, err := client.List(ctx, node, name)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b sidecar.FileInfo) int {
		return cmp.Or(cmp.Compare(a.DataDirIndex, b.DataDirIndex), cmp.Compare(a.FileName, b.FileName))
	})
	listing := newListing()
	for _, info := range files {
		file := &remoteFile{client, node, info}
		if _, id := sidecar.SplitTableFolder(info.TableName); id != "" && id != tableID {
			return nil, fmt.Errorf("%s is not of the table with id %s: was it dropped and made again?", file.Name(), tableID)
		} else if !listing.add(info.DataDirIndex, info.FileName, file) {
			return nil, fmt.Errorf("%s is not named like an SSTable", file.Name())
		}
	}
	return listing.finish(), nil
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
