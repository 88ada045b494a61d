// Package manifest is the file that says what a dump holds.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"time"

	"cassbridge/cql"
	"cassbridge/internal/fileformat"
	"cassbridge/internal/filesystem"
)

// Names that start with an underscore are skipped by Hadoop, Spark and pyarrow.
const (
	Name        = "_manifest.json"
	SuccessName = "_SUCCESS"
)

const (
	// Kind tells our manifest from another program's of the same name.
	Kind = "cassbridge-dump"
	// FormatVersion is that of the dumps that are written.
	FormatVersion = 1
)

// Manifest describes a whole dump.
type Manifest struct {
	Kind          string            `json:"kind"`
	FormatVersion int               `json:"format_version"`
	Format        fileformat.Format `json:"format"`
	// Compression is absent from the first dumps, which had Snappy. Only CSV has a Dialect.
	Compression fileformat.Compression `json:"compression,omitempty"`
	Dialect     fileformat.Dialect     `json:"dialect,omitempty"`
	// PartitionBy are the columns whose values name the folders, and are not in the files.
	PartitionBy []string `json:"partition_by,omitempty"`
	Source
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
	Files []File `json:"files"`
}

// Source says where a dump's rows came from.
type Source struct {
	// Schema is the whole table's, and Columns are those that were dumped, in order.
	Schema  cql.Schema `json:"schema"`
	Columns []string   `json:"columns"`
	// Where is the condition that the rows met, if there was one.
	Where       string `json:"where,omitempty"`
	Consistency string `json:"consistency"`
	// Job is the name that the parts of a dump were given.
	Job string `json:"job,omitempty"`
	// SnapshotTime is when the job began by the cluster's clock. It decided every TTL.
	SnapshotTime time.Time `json:"snapshot_time"`
}

// File is one data file of a dump.
type File struct {
	// Name is the path from the dump's folder.
	Name  string `json:"name"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
	// CRC32C is eight hex digits. HDFS can give the same sum without reading the file.
	CRC32C string `json:"crc32c"`
}

// Castagnoli is the table of a File's CRC32C.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrForeign marks a file of the manifest's name that another program wrote.
var ErrForeign = errors.New("its " + Name + " is not cassbridge's")

// Read reads the manifest in a folder.
func Read(system filesystem.FS, folder string) (*Manifest, error) {
	file, err := system.Open(path.Join(folder, Name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var manifest Manifest
	err = json.NewDecoder(file).Decode(&manifest)
	if _, isJSON := errors.AsType[*json.UnmarshalTypeError](err); manifest.Kind != Kind && (err == nil || isJSON) {
		return nil, ErrForeign
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", Name, err)
	} else if manifest.FormatVersion > FormatVersion {
		return nil, fmt.Errorf("its %s has format version %d, which needs a later cassbridge", Name, manifest.FormatVersion)
	}
	return &manifest, nil
}
