package snapshot

import (
	"context"
	"fmt"
	"path"

	"cassbridge/cql"
	"cassbridge/sstable"
	"cassbridge/storage"
)

// SSTable is one that is looked at alone.
type SSTable struct {
	sstable.Components
	folder *Folder
}

// SSTables returns those in and below a folder, or the one that a file is part of.
func (s *Store) SSTables(ctx context.Context, location string) (found []SSTable, err error) {
	store, name, info, err := s.open(ctx, location)
	if err != nil {
		return nil, err
	}
	s.folders = nil
	wanted, _, _ := sstable.ParseFileName(path.Base(name))
	isFolder := info.Kind == storage.KindFolder
	if isFolder {
		err = s.walk(ctx, store, name, maxFolderDepth)
	} else {
		s.folders = make([]*Folder, 1)
		s.folders[0], _, err = s.list(ctx, store, path.Dir(name))
	}
	if err != nil {
		return nil, err
	}
	for _, f := range s.folders {
		for _, components := range f.listing().components {
			if isFolder || components.Descriptor == wanted {
				found = append(found, SSTable{components, f})
			}
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s is not, and does not hold, an SSTable of Cassandra 3.0 or later", location)
	}
	return found, nil
}

// Name is its files' path, up to their component.
func (s SSTable) Name() string { return s.folder.URL() + "/" + s.Descriptor.String() }

// CheckWhole refuses an SSTable that lacks a component.
func (s SSTable) CheckWhole(ctx context.Context) error {
	return s.folder.checkComponents(ctx, s.Components)
}

// Schema is the one in its folder, or empty if there is none that can be read. It only lends names.
func (s SSTable) Schema(ctx context.Context) (schema cql.Schema) {
	var script cql.Script
	text, _ := s.folder.text(ctx, schemaName)
	_ = script.Add(text)
	if tables := script.Tables(); len(tables) == 1 {
		schema, _ = script.Schema(tables[0].Keyspace, tables[0].Name)
	}
	return schema
}
