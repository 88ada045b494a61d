package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"cassbridge/storage"
	"cassbridge/storage/storagetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openTemporary(t *testing.T) (storage.Store, string) {
	store, folder, err := Open(t.TempDir())
	must(t, err)
	return store, folder
}

func TestStore(t *testing.T) { storagetest.Run(t, openTemporary) }

func TestLinks(t *testing.T) {
	store, folder := openTemporary(t)
	target := t.TempDir()
	link := filepath.Join(folder, "link")
	must(t, os.Symlink(target, link))

	entries, err := storage.ReadFolder(t.Context(), store, folder)
	must(t, err)
	if entries[0].Kind != storage.KindLink {
		t.Errorf("List gives the kind %v, want a link", entries[0].Kind)
	}
	info, err := store.Stat(t.Context(), link)
	must(t, err)
	if info.Kind != storage.KindFolder {
		t.Errorf("Stat gives the kind %v, want a folder", info.Kind)
	}
	_, name, err := Open(link)
	must(t, err)
	if filepath.Base(name) != filepath.Base(target) {
		t.Errorf("Open gives %s, want %s", name, target)
	}
}

func TestRenameOnNFSNeverReplaces(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"file", "other-file"} {
		must(t, os.WriteFile(name, nil, 0o666))
	}
	for _, name := range []string{"folder", "other-folder"} {
		must(t, os.Mkdir(name, 0o777))
	}
	for _, from := range []string{"file", "folder"} {
		for _, to := range []string{"other-file", "other-folder"} {
			if err := renameIfAbsentOnNFS(from, to); !errors.Is(err, fs.ErrExist) {
				t.Errorf("%s to %s: got %v, want ErrExist", from, to, err)
			}
		}
		must(t, renameIfAbsentOnNFS(from, "new-"+from))
		if _, err := os.Stat(from); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s after its rename: got %v, want ErrNotExist", from, err)
		}
	}
}
