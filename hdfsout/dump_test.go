package hdfsout

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"

	"cassbridge/cql"
	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
)

var (
	numbers = Rows{Columns: []*cql.Column{{Name: "n", Type: &cql.Type{Kind: cql.Int}}}}
	schema  = numbers.Arrow.Schema(numbers.Columns)
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func destination(t *testing.T) (filesystem.FS, string) {
	system, path, err := filesystem.Open(t.Context(), filepath.Join(t.TempDir(), "out"))
	must(t, err)
	return system, path
}

// dump writes a file for each row.
func dump(system filesystem.FS, path string, rows int, overwrite bool) error {
	d, err := Begin(system, path, numbers, Options{Overwrite: overwrite, FileBytes: 1})
	if err != nil {
		return err
	}
	return fill(d, rows, manifest.Source{})
}

func fill(d *Dump, rows int, source manifest.Source) error {
	batch, _, batchErr := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"n": 1}]`))
	writer, err := d.NewWriter()
	for err = errors.Join(err, batchErr); rows > 0 && err == nil; rows-- {
		err = writer.Write(batch)
	}
	if writer.Discard(); err == nil {
		_, err = d.Commit(context.Background(), source)
	}
	if err != nil {
		_ = d.Abort()
	}
	return err
}

// rowsIn checks a dump against its manifest.
func rowsIn(t *testing.T, system filesystem.FS, path string) (rows int64) {
	t.Helper()
	written, err := manifest.ReadFS(system, path)
	_, successErr := os.Stat(filepath.Join(path, manifest.SuccessName))
	must(t, err, successErr)
	for _, listed := range written.Files {
		contents, err := os.ReadFile(filepath.Join(path, listed.Name))
		must(t, err)
		reader, err := file.NewParquetReader(strings.NewReader(string(contents)))
		must(t, err)
		found := manifest.File{Name: listed.Name, Rows: reader.NumRows(), Bytes: int64(len(contents)), CRC32C: fmt.Sprintf("%08x", crc32.Checksum(contents, manifest.Castagnoli))}
		if rows += found.Rows; found != listed {
			t.Errorf("the manifest has %+v for %+v", listed, found)
		}
	}
	if rows != written.Rows || len(written.Files) != max(1, int(rows)) {
		t.Errorf("%d rows, and the manifest is %+v", rows, written)
	}
	return rows
}

func siblings(t *testing.T, path string) (names string) {
	entries, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	for _, entry := range entries {
		names += entry.Name() + " "
	}
	return names
}

func TestOverwrite(t *testing.T) {
	system, path := destination(t)
	must(t, dump(system, path, 3, false))
	if err := dump(system, path, 1, false); err == nil || !strings.Contains(err.Error(), "already exists") || rowsIn(t, system, path) != 3 {
		t.Errorf("without overwrite: %v", err)
	}
	must(t, os.WriteFile(filepath.Join(path, ".part-00000.parquet.crc"), nil, 0o644), dump(system, path, 0, true))
	if rowsIn(t, system, path) != 0 || siblings(t, path) != "out " {
		t.Errorf("left: %s", siblings(t, path))
	}
}

func TestOverwriteReplacesOnlyADump(t *testing.T) {
	for _, c := range []struct {
		earlierDump bool
		file        string
	}{{false, ""}, {false, "/notes.txt"}, {false, "/" + manifest.Name}, {true, "/notes.txt"}, {true, "/sub/part-00000.parquet"}} {
		system, path := destination(t)
		if c.earlierDump {
			must(t, dump(system, path, 1, false))
		}
		must(t, os.MkdirAll(filepath.Dir(path+c.file), 0o755), os.WriteFile(path+c.file, []byte("{}"), 0o644))
		err := dump(system, path, 2, true)
		if _, statErr := os.Stat(path + c.file); err == nil || !strings.Contains(err.Error(), "not an earlier dump") || statErr != nil {
			t.Errorf("%+v: %v, %v", c, err, statErr)
		}
	}
}

// faulty fails its nth change. After a crash, all later ones fail too.
type faulty struct {
	filesystem.FS
	left  int
	crash bool
}

func (f *faulty) or(change func() error) error {
	if f.left--; f.left == 0 || f.left < 0 && f.crash {
		return syscall.ENOSPC
	}
	return change()
}

func (f *faulty) Rename(from, to string) error {
	return f.or(func() error { return f.FS.Rename(from, to) })
}

func (f *faulty) RemoveAll(path string) error {
	if strings.HasSuffix(path, "-replaced") {
		panic("a crash here would leave half a dump to be moved back")
	}
	return f.or(func() error { return f.FS.RemoveAll(path) })
}

func (f *faulty) Create(path string) (io.WriteCloser, error) {
	if err := f.or(func() error { return nil }); err != nil {
		return nil, err
	}
	file, err := f.FS.Create(path)
	return faultyFile{file, f}, err
}

type faultyFile struct {
	io.WriteCloser
	system *faulty
}

func (f faultyFile) Close() error { return f.system.or(f.WriteCloser.Close) }

func (f faultyFile) Write(p []byte) (n int, err error) {
	err = f.system.or(func() error {
		n, err = f.WriteCloser.Write(p)
		return err
	})
	return n, err
}

func TestAFaultAnywhereLeavesOneWholeDump(t *testing.T) {
	for _, crash := range []bool{false, true} {
		for n := 1; ; n++ {
			system, path := destination(t)
			must(t, dump(system, path, 1, false))
			faults := &faulty{system, n, crash}
			err := dump(faults, path, 2, true)
			if err != nil && !errors.Is(err, syscall.ENOSPC) || err != nil && !crash && siblings(t, path) != "out " {
				t.Fatalf("fault %d: %v; left: %s", n, err, siblings(t, path))
			}
			// The next run mends what a crash left, and then finds a dump in its way.
			if dump(system, path, 3, false) == nil {
				t.Fatalf("fault %d lost the destination", n)
			}
			if rows := rowsIn(t, system, path); (rows == 1) != (err != nil) {
				t.Fatalf("fault %d: %d rows after %v", n, rows, err)
			}
			if faults.left > 0 {
				break
			}
		}
	}
}

func TestReadsFormatVersion1(t *testing.T) {
	system, _ := destination(t)
	stored, err := filepath.Abs("testdata/v1")
	must(t, err)
	if rows := rowsIn(t, system, stored); rows != 1 {
		t.Errorf("%d rows", rows)
	}
}
