package hdfsout

import (
	"encoding/json"
	"fmt"
	"path"
	"time"

	"cassbridge/cql"
	"cassbridge/internal/filesystem"
)

// Names that start with an underscore are skipped by Hadoop, Spark and pyarrow.
const (
	ManifestName = "_manifest.json"
	SuccessName  = "_SUCCESS"
)

const (
	manifestKind = "cassbridge-dump"
	// FormatVersion is that of the dumps that this package writes.
	FormatVersion = 1
)

// Manifest describes a whole dump.
type Manifest struct {
	Kind          string `json:"kind"`
	FormatVersion int    `json:"format_version"`
	Format        string `json:"format"`
	Source
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
	Files []File `json:"files"`
}

// Source says where a dump's rows came from.
type Source struct {
	// Schema is the whole table's, and Columns are those in the files, in order.
	Schema      cql.Schema `json:"schema"`
	Columns     []string   `json:"columns"`
	Consistency string     `json:"consistency"`
	// SnapshotTime is when the job began by the cluster's clock. It decided every TTL.
	SnapshotTime time.Time `json:"snapshot_time"`
}

// File is one data file of a dump.
type File struct {
	Name  string `json:"name"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
	// CRC32C is eight hex digits. HDFS can give the same sum without reading the file.
	CRC32C string `json:"crc32c"`
}

func readManifest(system filesystem.FS, folder string) (*Manifest, error) {
	file, err := system.Open(path.Join(folder, ManifestName))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var manifest Manifest
	if err := json.NewDecoder(file).Decode(&manifest); err != nil {
		return nil, fmt.Errorf("%s: %w", ManifestName, err)
	}
	if manifest.Kind != manifestKind {
		return nil, fmt.Errorf("its %s is not cassbridge's", ManifestName)
	}
	return &manifest, nil
}
