package hdfsout

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
)

var snapshotTime = time.Unix(1000, 0)

// runPart gives part K as many rows, and takes over from the dead after patience.
func runPart(system filesystem.FS, path string, part, count int, patience time.Duration) (published bool, err error) {
	p := JoinParts(system, path, "", Options{Overwrite: true, FileBytes: 1})
	p.Patience = patience
	if _, err := p.Plan(context.Background(), func() ([]byte, error) { return []byte(newID()), nil }); err != nil {
		return false, err
	}
	if _, err = p.Written(part); errors.Is(err, fs.ErrNotExist) {
		var d *Dump
		if d, err = p.Begin(part, numbers); err == nil {
			err = fill(d, part, manifest.Source{SnapshotTime: snapshotTime})
		}
	}
	if err != nil {
		return false, err
	}
	return p.Commit(context.Background(), count, snapshotTime)
}

func TestPartsThatRunAtOncePublishOneDump(t *testing.T) {
	const count = 12
	system, path := destination(t)
	var group errgroup.Group
	for part := 1; part <= count; part++ {
		group.Go(func() error {
			_, err := runPart(system, path, part, count, time.Minute)
			return err
		})
	}
	must(t, group.Wait())
	if entries, _ := os.ReadDir(filepath.Dir(path)); rowsIn(t, system, path) != count*(count+1)/2 || len(entries) != 1 {
		t.Errorf("%d rows, and %v", rowsIn(t, system, path), entries)
	}
}

// dying changes nothing more once it has made so many changes.
type dying struct {
	filesystem.FS
	left int
}

var errDead = errors.New("dead")

func (d *dying) change(do func() error) error {
	if d.left--; d.left < 0 {
		return errDead
	}
	return do()
}

func (d *dying) MkdirAll(path string) error {
	return d.change(func() error { return d.FS.MkdirAll(path) })
}
func (d *dying) RemoveAll(path string) error {
	return d.change(func() error { return d.FS.RemoveAll(path) })
}
func (d *dying) Rename(from, to string) error {
	return d.change(func() error { return d.FS.Rename(from, to) })
}

func (d *dying) Create(path string) (file io.WriteCloser, err error) {
	err = d.change(func() error {
		file, err = d.FS.Create(path)
		return err
	})
	return file, err
}

func TestAPartThatDiesAtAnyStepCanBeRunAgain(t *testing.T) {
	for _, doomed := range []int{1, 2} {
		for steps, died := 0, true; died; steps++ {
			system, path := destination(t)
			must(t, dump(system, path, 9, false))
			for part := 1; part <= 2; part++ {
				if part == doomed {
					mortal := &dying{system, steps}
					_, _ = runPart(mortal, path, part, 2, 0) // It may fail, or only leave something behind.
					if died = mortal.left < 0; JoinParts(system, path, "", Options{}).Published() != nil && rowsIn(t, system, path) == 3 {
						continue
					}
				}
				published, err := runPart(system, path, part, 2, 0)
				if must(t, err); published != (part == 2) {
					t.Fatalf("part %d after %d steps: published is %t", part, steps, published)
				}
			}
			if rows := rowsIn(t, system, path); rows != 3 {
				t.Fatalf("part %d died after %d steps, and the dump has %d rows", doomed, steps, rows)
			}
		}
	}
}
