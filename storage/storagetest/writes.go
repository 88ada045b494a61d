package storagetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"cassbridge/storage"
)

var writeTests = []test{
	{"FileAppearsAtCommit", testFileAppearsAtCommit},
	{"CommitReplaces", testCommitReplaces},
	{"EmptyFile", testEmptyFile},
	{"AbortAfterCancel", testAbortAfterCancel},
	{"PutIfAbsent", testPutIfAbsent},
	{"PutIfAbsentRivals", testPutIfAbsentRivals},
	{"PutIfAbsentWhileFoldersAreDeleted", testPutIfAbsentWhileFoldersAreDeleted},
	{"Delete", testDelete},
	{"DeleteAll", testDeleteAll},
}

func (f *fixture) create(ctx context.Context, name, contents string) storage.Writer {
	f.Helper()
	writer, err := f.store.Create(ctx, f.at(name))
	f.must(err)
	f.Cleanup(writer.Abort)
	_, err = io.WriteString(writer, contents)
	f.must(err)
	return writer
}

func testFileAppearsAtCommit(f *fixture) {
	writer := f.create(f.ctx, "a/b/file", "contents")
	f.wantMissing("a/b/file")
	f.must(writer.Commit())
	writer.Abort()
	f.wantContents("a/b/file", "contents")
	f.wantListing("a/b", "file")
}

func testCommitReplaces(f *fixture) {
	f.write("file", "old")
	writer := f.create(f.ctx, "file", "new")
	f.wantContents("file", "old")
	f.must(writer.Commit())
	f.wantContents("file", "new")
}

func testEmptyFile(f *fixture) {
	f.write("created", "")
	f.wantContents("created", "")
	f.must(f.store.PutIfAbsent(f.ctx, f.at("put"), nil))
	f.wantContents("put", "")
}

func testAbortAfterCancel(f *fixture) {
	f.write("file", "old")
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	writer := f.create(ctx, "file", randomText(largeSize))
	cancel()
	f.wantError(writer.Commit(), context.Canceled)
	writer.Abort()
	f.wantContents("file", "old")
	f.wantListing("", "file")
	if f.store.Uploads() != nil {
		f.wantPending()
	}
}

func testPutIfAbsent(f *fixture) {
	name := f.at("a/b/file")
	f.must(f.store.PutIfAbsent(f.ctx, name, []byte("first")))
	f.wantError(f.store.PutIfAbsent(f.ctx, name, []byte("second")), fs.ErrExist)
	f.wantError(f.store.PutIfAbsent(f.ctx, name, []byte("first")), fs.ErrExist)
	f.wantContents("a/b/file", "first")
	f.wantListing("a/b", "file")
}

func testPutIfAbsentRivals(f *fixture) {
	for round := range 3 {
		folder := fmt.Sprint("round", round)
		winner := f.race(func(rival int) error {
			return f.store.PutIfAbsent(f.ctx, f.at(folder+"/lock"), fmt.Append(nil, rival))
		})
		f.wantContents(folder+"/lock", fmt.Sprint(winner))
		f.wantListing(folder, "lock")
	}
}

func testPutIfAbsentWhileFoldersAreDeleted(f *fixture) {
	results := together(func(rival int) error {
		name := f.at(fmt.Sprint("shared/", rival))
		for range 3 {
			if err := f.store.PutIfAbsent(f.ctx, name, nil); err != nil {
				return err
			}
			if err := f.store.Delete(f.ctx, name); err != nil {
				return err
			}
			if err := f.store.Delete(f.ctx, f.at("shared")); err != nil {
				return err
			}
		}
		return nil
	})
	f.must(errors.Join(results...))
}

func testDelete(f *fixture) {
	f.write("folder/file", "contents")
	f.must(f.store.Delete(f.ctx, f.at("missing")))
	f.must(f.store.Delete(f.ctx, f.at("folder")))
	f.wantContents("folder/file", "contents")
	f.must(f.store.Delete(f.ctx, f.at("folder/file")))
	f.wantMissing("folder/file")
	f.must(f.store.Delete(f.ctx, f.at("folder")))
	f.wantMissing("folder")
}

func testDeleteAll(f *fixture) {
	for _, name := range []string{"a/file", "a/sub/file", "ab/file", "plain"} {
		f.write(name, name)
	}
	for _, name := range []string{"a", "plain", "missing", "missing/too"} {
		f.must(f.store.DeleteAll(f.ctx, f.at(name)))
	}
	f.wantListing("", "ab/")
	f.wantContents("ab/file", "ab/file")
}
