// Package sstable reads Cassandra's BIG file format, versions na, nb and oa,
// and writes nb and oa.
//
// Only Data.db and Statistics.db carry checksums. The index and the summary
// merely say where to look, and each of their answers is confirmed against
// Data.db before a partition is left out on their word.
package sstable

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"cassbridge/cql"
)

// ErrCorrupt marks bytes that Cassandra cannot have written, as against a read that failed.
var ErrCorrupt = errors.New("corrupt")

// File is one component of an SSTable. It is safe for concurrent use, and comparable.
type File interface {
	// Name identifies the file in messages.
	Name() string
	Size() int64
	// ReadAt fills all of p from offset, or fails.
	ReadAt(ctx context.Context, p []byte, offset int64) error
}

func corruptf(file File, offset int64, format string, args ...any) error {
	return fmt.Errorf("%s: offset %d: %w: %s", file.Name(), offset, ErrCorrupt, fmt.Sprintf(format, args...))
}

// Descriptor names an SSTable: the part that its files' names share.
type Descriptor struct{ Version, Generation, Format string }

func (d Descriptor) String() string { return d.Version + "-" + d.Generation + "-" + d.Format }

var fileName = regexp.MustCompile(`^([a-z]{2})-([0-9a-z_]+)-([a-z]+)-(.+)$`)

// ParseFileName splits a name such as nb-7-big-Data.db.
func ParseFileName(name string) (descriptor Descriptor, component string, ok bool) {
	parts := fileName.FindStringSubmatch(name)
	if parts == nil {
		return Descriptor{}, "", false
	}
	return Descriptor{parts[1], parts[2], parts[3]}, parts[4], true
}

// DataComponent is the component that holds the rows.
const DataComponent = "Data.db"

// Components are one SSTable's files, by names such as "Data.db".
type Components struct {
	Descriptor Descriptor
	Files      map[string]File
}

// Check refuses, without reading, a format that Open cannot read or a missing file.
func (c Components) Check() error {
	var anyFile string
	for _, file := range c.Files {
		if anyFile == "" || file.Name() < anyFile {
			anyFile = file.Name()
		}
	}
	if c.Descriptor.Format != "big" {
		return fmt.Errorf("%s: the SSTable format %q is %w, only \"big\" is", anyFile, c.Descriptor.Format, cql.ErrUnsupported)
	}
	if v := c.Descriptor.Version; v != "na" && v != "nb" && v != "oa" {
		return fmt.Errorf("%s: SSTable version %q is %w, only na, nb and oa are; nodetool upgradesstables rewrites older ones",
			anyFile, v, cql.ErrUnsupported)
	}
	for _, component := range []string{DataComponent, "Index.db", "Summary.db", "Statistics.db"} {
		if c.Files[component] == nil {
			return fmt.Errorf("%s: %w: its SSTable has no %s", anyFile, ErrCorrupt, component)
		}
	}
	if c.Files["CompressionInfo.db"] == nil && c.Files["CRC.db"] == nil {
		return fmt.Errorf("%s: %w: its SSTable has neither CompressionInfo.db nor CRC.db", anyFile, ErrCorrupt)
	}
	return nil
}

// Table is an open SSTable. It holds no file handle and is safe for concurrent use.
type Table struct {
	// unsignedTimes is set from oa on, where expiry times run to 2106.
	unsignedTimes bool
	header        header
	chunks        *chunkMap
	index         *index
	// first and last are the tokens at the file's ends, confirmed against Data.db.
	first, last int64
}

// Open reads an SSTable's small headers. The rest of its index is read through
// cache as scans need it.
func Open(ctx context.Context, components Components, cache *Cache) (*Table, error) {
	err := components.Check()
	if err != nil {
		return nil, err
	}
	files := components.Files
	t := &Table{unsignedTimes: components.Descriptor.Version >= "oa"}
	if t.header, err = readStatistics(ctx, files["Statistics.db"]); err != nil {
		return nil, err
	}
	if t.chunks, err = openChunkMap(ctx, files, cache); err != nil {
		return nil, err
	}
	if t.index, err = openIndex(ctx, files, cache, t.unsignedTimes, t.chunks.length); err != nil {
		return nil, err
	}
	return t, t.confirmEnds(ctx)
}

// Size is the size of Data.db.
func (t *Table) Size() int64 { return t.chunks.data.Size() }

// Overlaps reports whether the SSTable can hold a partition in r.
func (t *Table) Overlaps(r cql.Range) bool { return r.Start < t.last && t.first <= r.End }

// confirmEnds checks the first and last key once, so that any number of scans
// can pass this SSTable by without reading it.
func (t *Table) confirmEnds(ctx context.Context) error {
	first, last, err := t.index.ends(ctx)
	if err != nil {
		return err
	}
	t.first, t.last = cql.Token(first.key), cql.Token(last.key)
	data := newWindow(ctx, t.chunks, []span{first.keySpan(), last.keySpan()}, 0)
	defer data.close()
	if err := t.confirm(data, first); err != nil {
		return err
	}
	return t.confirm(data, last)
}

// confirm checks that Data.db has entry's key where the index says.
func (t *Table) confirm(data *window, entry *indexEntry) error {
	if err := data.seek(entry.position); err != nil {
		return err
	}
	if err := data.fill(2 + len(entry.key)); err != nil {
		return err
	}
	if in := (decoder{buf: data.unread()}); string(in.shortBytes()) != string(entry.key) {
		return corruptf(t.index.entries, entry.offset, "key %.64x is not at position %d of the data", entry.key, entry.position)
	}
	return nil
}
