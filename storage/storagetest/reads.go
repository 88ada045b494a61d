package storagetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"cassbridge/storage"
)

var readTests = []test{
	{"MissingNames", testMissingNames},
	{"Stat", testStat},
	{"Versions", testVersions},
	{"List", testList},
	{"ListStopsAtAnError", testListStopsAtAnError},
	{"OddNames", testOddNames},
	{"ReadAtTheEnd", testReadAtTheEnd},
	{"LargeFile", testLargeFile},
	{"ReplacedWhileOpen", testReplacedWhileOpen},
	{"ReadAfterCancel", testReadAfterCancel},
}

func testMissingNames(f *fixture) {
	f.write("missing-not", "a name that only starts alike")
	name := f.at("missing")
	_, statErr := f.store.Stat(f.ctx, name)
	_, openErr := f.store.Open(f.ctx, name)
	listErr := f.store.List(f.ctx, name, func(storage.Info) error { return nil })
	for _, err := range []error{statErr, openErr, listErr} {
		f.wantError(err, fs.ErrNotExist)
		if !strings.Contains(err.Error(), f.store.URL(name)) {
			f.Errorf("the error does not name %s: %v", f.store.URL(name), err)
		}
	}
}

func testStat(f *fixture) {
	f.write("folder/file", "12345")
	file := f.stat("folder/file")
	if file.Name != "file" {
		f.Errorf("the file's name is %q", file.Name)
	}
	if file.Kind != storage.KindFile {
		f.Errorf("the file's kind is %v", file.Kind)
	}
	if file.Size != 5 {
		f.Errorf("the file's size is %d, want 5", file.Size)
	}
	if time.Since(file.Modified).Abs() > time.Hour {
		f.Errorf("the file was modified at %v, want now", file.Modified)
	}
	folder := f.stat("folder")
	if folder.Name != "folder" {
		f.Errorf("the folder's name is %q", folder.Name)
	}
	if folder.Kind != storage.KindFolder {
		f.Errorf("the folder's kind is %v", folder.Kind)
	}
}

func testVersions(f *fixture) {
	f.write("file", "one")
	first := f.stat("file").Version
	if listed := f.list("")[0].Version; listed != first {
		f.Errorf("List gives the version %q, and Stat %q", listed, first)
	}
	opened, err := f.open("file").Info()
	f.must(err)
	if opened.Version != first {
		f.Errorf("File.Info gives the version %q, and Stat %q", opened.Version, first)
	}
	f.write("file", "two")
	if f.stat("file").Version == first {
		f.Errorf("other bytes of the same size have the same version, %q", first)
	}
}

func testList(f *fixture) {
	for _, name := range []string{"a/.hidden", "a/file", "a/sub/one", "a/sub/deeper/two", "ab/other"} {
		f.write(name, name)
	}
	f.wantListing("a", ".hidden", "file", "sub/")
	if size := f.list("a")[1].Size; size != int64(len("a/file")) {
		f.Errorf("the listed size is %d", size)
	}
}

func testListStopsAtAnError(f *fixture) {
	f.write("one", "")
	f.write("two", "")
	stop := errors.New("stop")
	visits := 0
	err := f.store.List(f.ctx, f.root, func(storage.Info) error {
		visits++
		return stop
	})
	f.wantError(err, stop)
	if visits != 1 {
		f.Errorf("%d entries were visited, want 1", visits)
	}
}

func testOddNames(f *fixture) {
	for i, name := range []string{"a b", "a+b", "day=2026-01-05 00%3A00", "a&b?c#d", "größe"} {
		folder := fmt.Sprint(i)
		f.write(folder+"/"+name+"/"+name, name)
		f.wantListing(folder, name+"/")
		f.wantListing(folder+"/"+name, name)
		f.wantContents(folder+"/"+name+"/"+name, name)
		f.must(f.store.DeleteAll(f.ctx, f.at(folder+"/"+name)))
		f.wantListing(folder)
	}
}

func testReadAtTheEnd(f *fixture) {
	f.write("file", "0123456789")
	file := f.open("file")
	buffer := make([]byte, 4)
	for offset, want := range map[int64]string{8: "89", 10: "", 50: ""} {
		count, err := file.ReadAt(buffer, offset)
		f.wantError(err, io.EOF)
		if got := string(buffer[:count]); got != want {
			f.Errorf("at %d: got %q, want %q", offset, got, want)
		}
	}
}

func testLargeFile(f *fixture) {
	contents := randomText(largeSize)
	f.write("large", contents)
	f.wantContents("large", contents)

	file := f.open("large")
	results := together(func(rival int) error {
		buffer := make([]byte, 100_000)
		// The reads go backwards, so that none continues where the last one ended.
		for offset := largeSize - len(buffer) - 1 - rival*1001; offset > 0; offset -= 5 << 20 {
			if _, err := file.ReadAt(buffer, int64(offset)); err != nil {
				return err
			}
			if string(buffer) != contents[offset:offset+len(buffer)] {
				return fmt.Errorf("wrong bytes at %d", offset)
			}
		}
		return nil
	})
	f.must(errors.Join(results...))
}

func testReplacedWhileOpen(f *fixture) {
	f.write("file", "old bytes")
	file := f.open("file")
	f.write("file", "the new, longer bytes")

	buffer := make([]byte, 3)
	if _, err := file.ReadAt(buffer, 0); err == nil && string(buffer) != "old" {
		f.Errorf("ReadAt gives %q, want the old bytes or an error", buffer)
	}
	if contents, err := io.ReadAll(file); err == nil && string(contents) != "old bytes" {
		f.Errorf("Read gives %q, want the old bytes or an error", contents)
	}
	if info, err := file.Info(); err == nil && info.Size != int64(len("old bytes")) {
		f.Errorf("Info gives the size %d, which is not the old file's", info.Size)
	}
}

func testReadAfterCancel(f *fixture) {
	f.write("file", "contents")
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	file, err := f.store.Open(ctx, f.at("file"))
	f.must(err)
	defer file.Close()
	cancel()
	_, err = file.ReadAt(make([]byte, 4), 0)
	f.wantError(err, context.Canceled)
	_, err = f.store.Stat(ctx, f.at("file"))
	f.wantError(err, context.Canceled)
}
