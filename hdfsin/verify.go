package hdfsin

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
)

type folder struct {
	system filesystem.FS
	path   string
}

// dump is a manifest, with its files by their whole paths.
type dump struct {
	folder
	*manifest.Manifest
	files map[string]manifest.File
}

func (d *dump) mismatch(format string, args ...any) error {
	return fmt.Errorf("the dump in %s does not match its manifest: %s; if that is meant, delete its %s",
		d.system.URL(d.path), fmt.Sprintf(format, args...), manifest.Name)
}

// dumps remembers the dump that each folder is part of, or nil.
type dumps map[folder]*dump

// find looks in a folder, and above one such as day=2026-01-01.
func (known dumps) find(f folder) (d *dump, err error) {
	if d, ok := known[f]; ok {
		return d, nil
	}
	m, err := manifest.ReadFS(f.system, f.path)
	switch {
	case err == nil:
		d = &dump{f, m, map[string]manifest.File{}}
		var rows int64
		for _, listed := range m.Files {
			d.files[path.Join(f.path, listed.Name)] = listed
			rows += listed.Rows
		}
		if rows != m.Rows {
			return nil, d.mismatch("its files are listed with %d rows, not %d", rows, m.Rows)
		}
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, manifest.ErrForeign):
		return nil, fmt.Errorf("%s: %w", f.system.URL(f.path), err)
	case strings.Contains(path.Base(f.path), "="):
		if d, err = known.find(folder{f.system, path.Dir(f.path)}); err != nil {
			return nil, err
		}
	}
	known[f] = d
	return d, nil
}

// verifyDumps checks that each file of a dump is as it was written, and that a folder which is loaded whole lacks none.
func (s *Source) verifyDumps(ctx context.Context) error {
	known, present, whole := dumps{}, map[folder]bool{}, map[folder]bool{}
	sums := map[*file]func() error{}
	for _, f := range s.files {
		d, err := known.find(folder{f.system, path.Dir(f.path)})
		if err != nil {
			return err
		} else if d == nil {
			continue
		}
		listed, ok := d.files[f.path]
		if !ok {
			return d.mismatch("%s is not listed", f.url())
		} else if listed.Bytes != f.listed.Size {
			return d.mismatch("%s has %d bytes, not %d", listed.Name, f.listed.Size, listed.Bytes)
		}
		if err := s.claimListed(2 * len(f.path)); err != nil { // For its place in the manifest.
			return err
		}
		f.dumpedRows = listed.Rows
		f.dump, present[folder{f.system, f.path}] = d.Manifest, true
		sums[f] = func() error { return d.verify(ctx, f, listed) }
	}
	for _, f := range s.folders {
		if _, err := known.find(f); err != nil {
			return err
		}
		whole[f] = true
	}
	for f, d := range known {
		if d == nil || d.folder != f {
			continue
		}
		for name, listed := range d.files {
			for above := path.Dir(name); len(above) >= len(d.path) && above != "/" && !present[folder{f.system, name}]; above = path.Dir(above) {
				if whole[folder{f.system, above}] {
					return d.mismatch("%s is missing", listed.Name)
				}
			}
		}
	}
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range s.files {
		if sums[f] != nil && failed.Err() == nil {
			group.Go(sums[f])
		}
	}
	return errors.Join(group.Wait(), ctx.Err())
}

func (d *dump) verify(ctx context.Context, f *file, listed manifest.File) error {
	handle, err := f.open(ctx, false)
	if err != nil {
		return err
	}
	defer handle.Close()
	sum := crc32.New(manifest.Castagnoli)
	if _, err := io.Copy(sum, handle); err != nil {
		return fmt.Errorf("%s: %w", f.url(), err)
	}
	if got := fmt.Sprintf("%08x", sum.Sum32()); got != listed.CRC32C {
		return d.mismatch("%s has the checksum %s, not %s", listed.Name, got, listed.CRC32C)
	}
	return nil
}

// checkRowCounts follows the read. Bad rows count as read.
func (s *Source) checkRowCounts() error {
	for _, f := range s.files {
		if read := f.rowsRead.Load(); f.dump != nil && read != f.dumpedRows {
			return fmt.Errorf("%s does not match its dump's manifest: it gave %d rows, not %d", f.url(), read, f.dumpedRows)
		}
	}
	return nil
}
