package faults_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"cassbridge/storage"
	"cassbridge/storage/faults"
	"cassbridge/storage/mem"
	"cassbridge/storage/storagetest"
)

var errInjected = errors.New("injected")

func failAt(failing faults.Call) faults.Hook {
	return func(_ context.Context, call faults.Call) error {
		if call == failing {
			return errInjected
		}
		return nil
	}
}

func TestKeepsTheContract(t *testing.T) {
	for _, newStore := range []func() *mem.Store{mem.New, mem.NewObjects} {
		storagetest.Run(t, func(*testing.T) (storage.Store, string) {
			return faults.Wrap(newStore(), failAt(faults.Call{})), "/test"
		})
	}
}

func TestErrorSkipsTheCallOrLosesItsReply(t *testing.T) {
	for after, want := range map[bool][]string{false: nil, true: {"/file"}} {
		inner := mem.New()
		store := faults.Wrap(inner, failAt(faults.Call{Op: "Writer.Commit", Name: "/file", After: after}))
		if err := storage.WriteFile(t.Context(), store, "/file", nil); !errors.Is(err, errInjected) {
			t.Errorf("after=%v: got the error %v", after, err)
		}
		if got := inner.Names(); !slices.Equal(got, want) {
			t.Errorf("after=%v: the store holds %q, want %q", after, got, want)
		}
	}
}

func TestAbortAfterALostFinish(t *testing.T) {
	inner := mem.NewObjects()
	store := faults.Wrap(inner, failAt(faults.Call{Op: "Upload.Finish", Name: "/file", After: true}))
	upload, err := store.Uploads().Begin(t.Context(), "/file")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := upload.Finish(); !errors.Is(err, errInjected) {
		t.Fatalf("got the error %v", err)
	}
	upload.Abort()
	if left := inner.Names(); len(left) > 0 {
		t.Errorf("the store still holds %q", left)
	}
}
