package sidecar

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A new, renamed or linked name outlasts a power cut only once its folder is synced.
// So the sidecar syncs that folder before it replies, and before it removes what the new name replaces.

// syncFolder is a variable so that tests can see what is synced.
var syncFolder = func(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// makeDurableFolder is os.MkdirAll with each new folder synced into its parent.
// Callers that may make the same folder must share a lock, or one could go on before the other has synced.
func makeDurableFolder(path string) error {
	if exists(path) {
		return nil
	}
	parent := filepath.Dir(path)
	if err := makeDurableFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func writeDurableFile(path string, contents []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(contents)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(to))
}
