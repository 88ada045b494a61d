// Package hdfsout writes Arrow batches as a folder of data files, on HDFS or
// the local disk, that appears whole or not at all.
package hdfsout

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"sync"

	"cassbridge/arrowconv"
	"cassbridge/cql"
	"cassbridge/internal/fileformat"
	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
)

// Options shape a dump.
type Options struct {
	// Overwrite allows the destination to be an earlier dump.
	Overwrite bool
	// FileBytes is the size at which a new file is begun. Zero means 256 MiB.
	FileBytes int64
	// Format is Parquet unless set. Compression is then Snappy, or none for text.
	Format      fileformat.Format
	Compression fileformat.Compression
	Dialect     fileformat.Dialect
	// PartitionBy are the columns whose values become folders. The rows are then sorted in TempDir.
	PartitionBy []cql.Name
	TempDir     string
}

func (o Options) withDefaults() Options {
	o.FileBytes, o.Format = cmp.Or(o.FileBytes, 256<<20), cmp.Or(o.Format, fileformat.Parquet)
	if o.Format.IsText() {
		o.Compression = cmp.Or(o.Compression, fileformat.None)
	}
	o.Compression, o.Dialect = cmp.Or(o.Compression, fileformat.Snappy), cmp.Or(o.Dialect, fileformat.RFC4180)
	if o.Format != fileformat.CSV {
		o.Dialect = ""
	}
	return o
}

// Rows describes batches as arrowconv builds them.
type Rows struct {
	Columns []*cql.Column
	Arrow   arrowconv.Options
}

// Dump is a dump being written. Its files go to a hidden folder beside the
// destination, and Commit renames that:
//
//	.NAME.cassbridge-ID  ──▶  NAME  ──▶  .NAME.cassbridge-replaced
//
// No file system swaps folders in one step, so an earlier dump moves aside
// first. If a crash falls between the renames, the next Begin moves it back.
type Dump struct {
	// Finished has the numbers of the splits that an earlier run wrote.
	Finished map[int]bool

	system  filesystem.FS
	options Options
	// rows are those given, and inFiles the same without the columns that name folders.
	rows, inFiles Rows
	// partitions is nil unless there are such columns.
	partitions *partitions

	destination, staging, replaced string

	// resumable is set once the plan is saved.
	resumable bool

	mu    sync.Mutex
	begun int
	files []manifest.File
}

func hiddenBeside(destination string) string {
	return path.Join(path.Dir(destination), "."+path.Base(destination)+".cassbridge-")
}

func newID() string { return strings.ToLower(rand.Text()[:10]) }

func newDump(system filesystem.FS, destination string, options Options) *Dump {
	hidden := hiddenBeside(destination)
	return &Dump{system: system, options: options.withDefaults(), destination: destination, staging: hidden + newID(), replaced: hidden + "replaced"}
}

// Begin checks the destination, and makes the staging folder.
func Begin(system filesystem.FS, destination string, rows Rows, options Options) (*Dump, error) {
	d := newDump(system, destination, options)
	return d, d.prepare(rows, func() error { return system.MkdirAll(d.staging) })
}

func (d *Dump) prepare(rows Rows, makeStaging func() error) (err error) {
	if rows.Arrow, err = rows.Arrow.Resolve(rows.Columns); err != nil {
		return err
	}
	d.rows, d.inFiles = rows, rows
	if err := d.check(); err != nil {
		return err
	}
	if len(d.options.PartitionBy) > 0 {
		if d.partitions, err = newPartitions(d); err != nil {
			return err
		}
	}
	if err = makeStaging(); err != nil {
		d.partitions.close()
	}
	return err
}

// Commit publishes the dump, once every Writer is closed. If it fails, call Abort.
func (d *Dump) Commit(ctx context.Context, source manifest.Source) (*manifest.Manifest, error) {
	if d.partitions != nil {
		if err := d.partitions.writeFolders(ctx); err != nil {
			return nil, err
		}
	}
	if len(d.files) == 0 { // Readers take the schema from a file.
		if err := d.writeEmptyFile(); err != nil {
			return nil, err
		}
	}
	m := &manifest.Manifest{
		Kind: manifest.Kind, FormatVersion: source.Version(),
		Format: d.options.Format, Compression: d.options.Compression, Dialect: d.options.Dialect, Source: source, Files: d.files,
	}
	if d.partitions != nil {
		for _, place := range d.partitions.inFolder {
			m.PartitionBy = append(m.PartitionBy, d.rows.Columns[place].Name)
		}
	}
	if err := d.dropCheckpoints(); err != nil {
		return nil, err
	}
	return m, d.seal(m)
}

// seal adds up and writes the manifest, and publishes the staging folder.
func (d *Dump) seal(m *manifest.Manifest) error {
	slices.SortFunc(m.Files, func(a, b manifest.File) int { return strings.Compare(a.Name, b.Name) })
	m.Rows, m.Bytes = 0, 0
	for _, file := range m.Files {
		m.Rows, m.Bytes = m.Rows+file.Rows, m.Bytes+file.Bytes
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false) // Types have angle brackets.
	if err := encoder.Encode(m); err != nil {
		return err
	}
	if err := filesystem.WriteFile(d.system, path.Join(d.staging, manifest.Name), text.String()); err != nil {
		return err
	}
	if err := filesystem.WriteFile(d.system, path.Join(d.staging, manifest.SuccessName), ""); err != nil {
		return err
	}
	return d.publish()
}

func (d *Dump) writeEmptyFile() error {
	writer, err := d.newFileWriter()
	if err != nil {
		return err
	}
	if err := writer.beginFile(); err != nil {
		return err
	}
	return writer.Close()
}

// Abort removes what was written, once every Writer is closed or discarded.
func (d *Dump) Abort() error {
	d.partitions.close()
	return d.system.RemoveAll(d.staging)
}
