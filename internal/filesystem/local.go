package filesystem

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

type local struct{}

func openLocal(location string) (FS, string, error) {
	if location == "" {
		return nil, "", errors.New("the path is empty")
	}
	path, err := filepath.Abs(location)
	if err != nil {
		return nil, "", err
	}
	// Renaming a link would leave the folder that it stands for behind.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return local{}, path, nil
}

func (local) URL(path string) string                  { return path }
func (local) Stat(path string) (fs.FileInfo, error)   { return os.Lstat(path) }
func (local) Follow(path string) (fs.FileInfo, error) { return os.Stat(path) }
func (local) Open(path string) (File, error)          { return os.Open(path) }
func (local) CheckWritable(string) error              { return nil }
func (local) MkdirAll(path string) error              { return os.MkdirAll(path, 0o777) }
func (local) RemoveAll(path string) error             { return os.RemoveAll(path) }
func (local) Close() error                            { return nil }

func (local) ReadDir(path string) ([]fs.FileInfo, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdir(0)
}

func (local) EachEntry(path string, visit func(fs.FileInfo) error) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return eachEntry(folder.Readdir, visit)
}

func (local) Create(path string) (io.WriteCloser, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return syncedFile{file}, nil
}

// Rename first makes the folder's entries durable, so that a power cut cannot
// leave the new name without them.
func (local) Rename(from, to string) error {
	if err := syncPath(from); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncPath(filepath.Dir(to))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return syncedFile{file}.Close()
}

type syncedFile struct{ *os.File }

func (f syncedFile) Close() error { return errors.Join(f.Sync(), f.File.Close()) }
