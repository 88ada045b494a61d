package run

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"strings"
	"time"

	"cassbridge/storage"
)

const (
	removedPrefix = "removed-"
	// strayAge is when a file that is no part of the protocol is taken for the remains of a write that was killed.
	strayAge = time.Hour
)

// remove ends a run that is aborted or published. What it cannot remove, the next run does.
func (r *runner) remove(ctx context.Context, p *plan) {
	r.Source.Release(ctx, p.Snapshot)
	if p.ID == "" {
		return
	}
	if err := r.Store.Delete(ctx, r.planFile(p.ID)); err != nil {
		r.warnOfLeftovers(err)
		return
	}
	r.sweep(ctx)
}

func (r *runner) warnOfLeftovers(err error) {
	r.Log.Warn("working files stay until the next run", "folder", r.Store.URL(r.Folder), "error", err)
}

// sweep removes all that belongs to no live run, and the work folder itself if that leaves it empty.
func (r *runner) sweep(ctx context.Context) {
	// A plan is written before anything else of its run, so one that is missing now has been deleted.
	over := map[string]bool{}
	isOver := func(id string) bool {
		if id == AnyRun {
			live, err := r.liveRuns(ctx)
			return err == nil && len(live) == 0
		}
		if _, known := over[id]; !known {
			isLive, err := storage.Exists(ctx, r.Store, r.planFile(id))
			over[id] = err == nil && !isLive
		}
		return over[id]
	}
	failure := r.Sink.Sweep(ctx, isOver)
	entries, err := storage.ReadFolder(ctx, r.Store, r.Folder)
	failure = errors.Join(failure, err)
	for _, entry := range entries {
		failure = errors.Join(failure, r.sweepEntry(ctx, entry, isOver))
	}
	if err := errors.Join(failure, r.Store.Delete(ctx, r.Folder)); err != nil {
		r.warnOfLeftovers(err)
	}
}

func (r *runner) sweepEntry(ctx context.Context, entry storage.Info, isOver func(string) bool) error {
	name := path.Join(r.Folder, entry.Name)
	switch {
	case runID.MatchString(entry.Name):
		if isOver(entry.Name) {
			return r.removeRunFolder(ctx, name)
		}
	case strings.HasPrefix(entry.Name, planPrefix):
	case strings.HasPrefix(entry.Name, jobPrefix):
		_, err := r.readJob(ctx, name)
		return err
	case strings.HasPrefix(entry.Name, claimPrefix): // Without its claim, a job at worst takes a second snapshot and drops it.
		return r.Store.Delete(ctx, name)
	case strings.HasPrefix(entry.Name, removedPrefix), time.Since(entry.Modified) > strayAge:
		return r.Store.DeleteAll(ctx, name)
	}
	return nil
}

// removeRunFolder renames first. A process that stalled while it published may still try to move the
// destination into this folder, and must not find it half deleted.
func (r *runner) removeRunFolder(ctx context.Context, name string) error {
	if folders := r.Store.Folders(); folders != nil {
		removed := path.Join(r.Folder, removedPrefix+NewID())
		err := folders.Rename(ctx, name, removed)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		name = removed
	}
	return r.Store.DeleteAll(ctx, name)
}

// RemoveObsolete removes an unfinished run of format version 1, which cannot be resumed, and releases its snapshot.
// Such a run has a folder of its own, with its plan at planFile within it.
func RemoveObsolete(ctx context.Context, store storage.Store, folder, planFile string, source Source, log *slog.Logger) error {
	saved, err := storage.ReadFile(ctx, store, path.Join(folder, planFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	log.Warn("an earlier release left an unfinished run, which is removed; the job begins anew", "folder", store.URL(folder))
	source.Release(ctx, saved)
	return store.DeleteAll(ctx, folder)
}
