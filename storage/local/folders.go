package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

type folders struct{}

func (folders) Mkdir(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return mkdir(name)
}

func (folders) Rename(ctx context.Context, from, to string) error {
	return move(ctx, from, to, renameIfAbsent)
}

func (folders) Replace(ctx context.Context, from, to string) error {
	return move(ctx, from, to, os.Rename)
}

func move(ctx context.Context, from, to string, rename func(from, to string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	status, err := os.Lstat(from)
	if err != nil {
		return err
	}
	// A power cut must not leave the new name without its contents. Links and pipes have none.
	if status.IsDir() || status.Mode().IsRegular() {
		if err := syncPath(from); err != nil {
			return err
		}
	}
	if err := rename(from, to); err != nil {
		return err
	}
	if filepath.Dir(from) == filepath.Dir(to) {
		return syncParent(to)
	}
	return cmp.Or(syncParent(to), syncParent(from))
}

func renameIfAbsent(from, to string) error {
	err := renameExclusive(from, to)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return renameIfAbsentOnNFS(from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// renameIfAbsentOnNFS is for the file systems whose rename takes no flags.
func renameIfAbsentOnNFS(from, to string) error {
	status, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if !status.IsDir() {
		if err := os.Link(from, to); err != nil {
			return err
		}
		return os.Remove(from)
	}
	// A rival that comes between the check and the rename can lose only an empty folder: rename refuses any other.
	if _, err := os.Lstat(to); err == nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: syscall.EEXIST}
	}
	return os.Rename(from, to)
}

func mkdir(name string) error {
	if err := os.Mkdir(name, 0o777); err != nil {
		return err
	}
	return syncParent(name)
}

// mkdirAll is os.MkdirAll that makes each new folder durable.
func mkdirAll(name string) error {
	err := mkdir(name)
	if errors.Is(err, fs.ErrNotExist) {
		if err := mkdirAll(filepath.Dir(name)); err != nil {
			return err
		}
		err = mkdir(name)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// syncParent makes it durable that a name has come or gone.
func syncParent(name string) error {
	err := syncPath(filepath.Dir(name))
	if errors.Is(err, fs.ErrNotExist) {
		// Another process has moved or deleted the folder since, which does not undo this one's step.
		return nil
	}
	return err
}

func syncPath(name string) error {
	opened, err := os.Open(name)
	if err != nil {
		return err
	}
	return syncAndClose(opened)
}

func syncAndClose(opened *os.File) error {
	return cmp.Or(opened.Sync(), opened.Close())
}
