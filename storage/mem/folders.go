package mem

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"cassbridge/storage"
)

// Folders implements storage.Store.
func (s *Store) Folders() storage.Folders {
	if s.isObjectStore {
		return nil
	}
	return folders{s}
}

type folders struct{ store *Store }

func (f folders) Mkdir(ctx context.Context, name string) error {
	return f.store.step(ctx, "mkdir", name, func() error { return f.store.mkdir(name) })
}

func (f folders) MkdirLike(ctx context.Context, name, model string) error {
	return f.store.step(ctx, "mkdir", name, func() error {
		if err := f.store.checkFolder(model); err != nil {
			return err
		}
		if f.store.refusesMkdirLike {
			return errors.ErrUnsupported
		}
		return f.store.mkdir(name)
	})
}

func (f folders) Rename(ctx context.Context, from, to string) error {
	store := f.store
	return store.step(ctx, "rename", from, func() error {
		if store.entries[from] == nil {
			return fs.ErrNotExist
		}
		if err := store.checkFree(to); err != nil {
			return err
		}
		if strings.HasPrefix(to, prefixOf(from)) {
			return fs.ErrInvalid
		}
		for _, name := range append(store.namesBelow(from), from) {
			store.entries[to+name[len(from):]] = store.entries[name]
			delete(store.entries, name)
		}
		return nil
	})
}

func (f folders) Replace(ctx context.Context, from, to string) error {
	return f.store.step(ctx, "rename", from, func() error { return f.store.replace(from, to) })
}

// checkFree fails unless a name is unused and its folder exists.
func (s *Store) checkFree(name string) error {
	if s.find(name) != nil {
		return fs.ErrExist
	}
	return s.checkFolder(path.Dir(name))
}

func (s *Store) mkdir(name string) error {
	if err := s.checkFree(name); err != nil {
		return err
	}
	s.entries[name] = s.newEntry(storage.KindFolder, nil)
	return nil
}

func (s *Store) replace(from, to string) error {
	moved := s.entries[from]
	if moved == nil {
		return fs.ErrNotExist
	}
	if err := s.checkFolder(path.Dir(to)); err != nil {
		return err
	}
	if moved.kind == storage.KindFolder || s.checkFolder(to) == nil {
		return errIsFolder
	}
	delete(s.entries, from)
	s.entries[to] = moved
	return nil
}
