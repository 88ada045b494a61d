package mem_test

import (
	"errors"
	"slices"
	"testing"

	"cassbridge/storage"
	"cassbridge/storage/mem"
	"cassbridge/storage/storagetest"
)

func TestFolderStore(t *testing.T) {
	storagetest.Run(t, func(*testing.T) (storage.Store, string) { return mem.New(), "/test" })
}

func TestObjectStore(t *testing.T) {
	storagetest.Run(t, func(*testing.T) (storage.Store, string) { return mem.NewObjects(), "/test" })
}

func TestNamesShowWhatWritersLeave(t *testing.T) {
	folders := mem.New()
	if _, err := folders.Create(t.Context(), "/a/file"); err != nil {
		t.Fatal(err)
	}
	if got, want := folders.Names(), []string{"/a/", "/a/.cassbridge-2.tmp"}; !slices.Equal(got, want) {
		t.Errorf("with folders: got %q, want %q", got, want)
	}

	objects := mem.NewObjects()
	if _, err := objects.Uploads().Begin(t.Context(), "/a/file"); err != nil {
		t.Fatal(err)
	}
	if got, want := objects.Names(), []string{"/a/file (upload 1)"}; !slices.Equal(got, want) {
		t.Errorf("with objects: got %q, want %q", got, want)
	}
}

func TestRefuseMkdirLike(t *testing.T) {
	store := mem.New()
	store.RefuseMkdirLike()
	if err := store.Folders().MkdirLike(t.Context(), "/copy", "/"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want ErrUnsupported", err)
	}
}
