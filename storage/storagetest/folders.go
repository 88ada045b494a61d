package storagetest

import (
	"fmt"
	"io/fs"
)

var folderTests = []test{
	{"Mkdir", testMkdir},
	{"MkdirLike", testMkdirLike},
	{"Rename", testRename},
	{"RenameNeverReplaces", testRenameNeverReplaces},
	{"RenameRivals", testRenameRivals},
	{"Replace", testReplace},
	{"NoMissingParentIsMade", testNoMissingParentIsMade},
}

func testMkdir(f *fixture) {
	folders := f.store.Folders()
	f.write("file", "")
	f.must(folders.Mkdir(f.ctx, f.at("folder")))
	f.wantListing("", "file", "folder/")
	f.wantError(folders.Mkdir(f.ctx, f.at("folder")), fs.ErrExist)
	f.wantError(folders.Mkdir(f.ctx, f.at("file")), fs.ErrExist)
}

func testMkdirLike(f *fixture) {
	folders := f.store.Folders()
	f.write("model/file", "")
	f.must(folders.MkdirLike(f.ctx, f.at("copy"), f.at("model")))
	f.wantListing("", "copy/", "model/")
	f.wantListing("copy")
	f.wantError(folders.MkdirLike(f.ctx, f.at("copy"), f.at("model")), fs.ErrExist)
	f.wantError(folders.MkdirLike(f.ctx, f.at("other"), f.at("missing")), fs.ErrNotExist)
	f.wantListing("", "copy/", "model/")
}

func testRename(f *fixture) {
	folders := f.store.Folders()
	f.write("old/sub/file", "contents")
	f.must(folders.Rename(f.ctx, f.at("old"), f.at("new")))
	f.wantListing("", "new/")
	f.must(folders.Rename(f.ctx, f.at("new/sub/file"), f.at("new/moved")))
	f.wantContents("new/moved", "contents")
	f.wantListing("new/sub")
	f.wantError(folders.Rename(f.ctx, f.at("old"), f.at("other")), fs.ErrNotExist)
}

func testRenameNeverReplaces(f *fixture) {
	folders := f.store.Folders()
	for _, name := range []string{"from-file", "from-folder/file", "to-file", "to-full/other"} {
		f.write(name, name)
	}
	f.must(folders.Mkdir(f.ctx, f.at("to-empty")))
	for _, from := range []string{"from-file", "from-folder"} {
		for _, to := range []string{"to-file", "to-full", "to-empty"} {
			f.wantError(folders.Rename(f.ctx, f.at(from), f.at(to)), fs.ErrExist)
		}
	}
	f.wantListing("", "from-file", "from-folder/", "to-empty/", "to-file", "to-full/")
	f.wantContents("to-file", "to-file")
}

func testRenameRivals(f *fixture) {
	for rival := range rivals {
		f.write(fmt.Sprint(rival, "/file"), fmt.Sprint(rival))
	}
	winner := f.race(func(rival int) error {
		return f.store.Folders().Rename(f.ctx, f.at(fmt.Sprint(rival)), f.at("won"))
	})
	f.wantListing("won", "file")
	f.wantContents("won/file", fmt.Sprint(winner))
}

func testReplace(f *fixture) {
	folders := f.store.Folders()
	f.write("new", "new")
	f.write("old", "old")
	f.must(folders.Replace(f.ctx, f.at("new"), f.at("old")))
	f.wantListing("", "old")
	f.wantError(folders.Replace(f.ctx, f.at("new"), f.at("old")), fs.ErrNotExist)
	f.must(folders.Replace(f.ctx, f.at("old"), f.at("unused")))
	f.wantContents("unused", "new")
}

func testNoMissingParentIsMade(f *fixture) {
	folders := f.store.Folders()
	f.write("folder/file", "")
	orphan := f.at("missing/name")
	f.wantError(folders.Mkdir(f.ctx, orphan), fs.ErrNotExist)
	f.wantError(folders.MkdirLike(f.ctx, orphan, f.at("folder")), fs.ErrNotExist)
	f.wantError(folders.Rename(f.ctx, f.at("folder"), orphan), fs.ErrNotExist)
	f.wantError(folders.Replace(f.ctx, f.at("folder/file"), orphan), fs.ErrNotExist)
	f.wantListing("", "folder/")
	f.wantListing("folder", "file")
}
