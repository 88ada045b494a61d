package dump

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"cassbridge/bridge/run"
	"cassbridge/internal/manifest"
	"cassbridge/storage"
)

// The marker is _SUCCESS. In a dump that is published in place, it must be absent while the files of two dumps are mixed,
// even if a process stalls just before it writes the marker, and wakes in the middle of a later commit.
//
// So a writer first makes a draft of the marker, then checks that no commit is under way, and then places the draft. A commit
// begins by destroying all such drafts, and then deletes the marker. Either the writer sees the commit, or it loses its draft.
const (
	markerDraftPrefix = "marker-"
	// markerAttempts allows for other processes of the same commit, each of which destroys the drafts once.
	markerAttempts = 5
)

func (s *sink) removeMarker(ctx context.Context) error {
	if err := s.destroyMarkerDrafts(ctx); err != nil {
		return err
	}
	return s.store.Delete(ctx, path.Join(s.destination, manifest.SuccessName))
}

func (s *sink) destroyMarkerDrafts(ctx context.Context) error {
	if uploads := s.store.Uploads(); uploads != nil {
		return uploads.AbortAll(ctx, s.destination, func(name string) bool { return s.nameInDump(name) == manifest.SuccessName })
	}
	folders, err := storage.ReadFolder(ctx, s.store, s.destination)
	if err != nil {
		return err
	}
	for _, entry := range folders {
		if !insidePattern.MatchString(entry.Name) {
			continue
		}
		folder := path.Join(s.destination, entry.Name)
		drafts, err := storage.ReadFolder(ctx, s.store, folder)
		if ignoreAbsence(err) != nil {
			return err
		}
		for _, file := range drafts {
			if !strings.HasPrefix(file.Name, markerDraftPrefix) {
				continue
			}
			if err := s.store.Delete(ctx, path.Join(folder, file.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeMarker marks the dump that the destination holds, unless a commit is changing it. That commit writes its own marker.
// committedRunID names a run whose commit the caller has just carried out, so that its files need no check. It may be empty.
func (s *sink) writeMarker(ctx context.Context, runID, committedRunID string) (err error) {
	for range markerAttempts {
		err = s.writeMarkerOnce(ctx, runID, committedRunID)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func (s *sink) writeMarkerOnce(ctx context.Context, runID, committedRunID string) error {
	writer, err := s.beginDraft(ctx, manifest.SuccessName, path.Join(s.insideFolder(runID), markerDraftPrefix+run.NewID()))
	if err != nil {
		return err
	}
	defer writer.abort()
	marker := draft{File: manifest.File{Name: manifest.SuccessName}}
	if err := writer.finish(&marker); err != nil {
		return err
	}
	isSettled, err := s.holdsOneSettledDump(ctx, committedRunID)
	if err != nil || !isSettled {
		return err // The sweep removes the draft.
	}
	return s.place(ctx, marker, s.destination)
}

// holdsOneSettledDump reports whether the destination holds exactly one dump, which no commit is about to replace.
func (s *sink) holdsOneSettledDump(ctx context.Context, committedRunID string) (bool, error) {
	published, err := s.Published(ctx)
	if err != nil || published == nil {
		return false, err
	}
	isPending, err := run.IsCommitPending(ctx, s.store, s.workFolder(), published.ID)
	if err != nil || isPending {
		return false, err
	}
	if published.ID == committedRunID && committedRunID != "" {
		return true, nil
	}
	_, mixed := s.readEarlierDump(ctx)
	return mixed == nil, nil
}
