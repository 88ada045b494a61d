package snapshot

import (
	"context"
	"errors"
	"testing"

	"cassbridge/storage/faults"
	"cassbridge/storage/mem"
)

// newStoredFile calls onOpen whenever the file is about to be opened.
func newStoredFile(t *testing.T, onOpen func(ctx context.Context) error) *storedFile {
	store := faults.Wrap(mem.New(), func(ctx context.Context, call faults.Call) error {
		if call.Op == "Open" && !call.After {
			return onOpen(ctx)
		}
		return nil
	})
	if err := store.PutIfAbsent(t.Context(), "/file", []byte("data")); err != nil {
		t.Fatal(err)
	}
	return &storedFile{handles: &handles{}, store: store, path: "/file", size: 4}
}

func TestHandleOutlivesTheJobThatOpenedIt(t *testing.T) {
	opens := 0
	file := newStoredFile(t, func(context.Context) error {
		opens++
		return nil
	})
	for job := range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		if err := file.ReadAt(ctx, make([]byte, 4), 0); err != nil {
			t.Errorf("job %d: %v", job, err)
		}
		cancel()
	}
	if opens != 1 {
		t.Errorf("the file was opened %d times, want once", opens)
	}
}

func TestJobThatEndsLeavesASilentStore(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	file := newStoredFile(t, func(opening context.Context) error {
		cancel()
		<-opening.Done()
		return opening.Err()
	})
	if err := file.ReadAt(ctx, make([]byte, 4), 0); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the job's cancellation", err)
	}
}
