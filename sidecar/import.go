package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// importRun is an import that is waiting or under way, or whose failure has not been reported.
type importRun struct {
	done chan struct{}
	err  error
}

// beginImport starts one unless it has begun, and returns nil if the upload has been imported.
// With files above zero, the upload must have that many: part of it may have expired while the rest was sent.
func (s *staging) beginImport(upload Upload, files int) (*importRun, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasBegunLocked(upload) {
		return s.imports[upload], nil
	}
	entries, err := os.ReadDir(s.folder(upload, "files"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoUpload(upload.ID)
	} else if err != nil {
		return nil, err
	} else if files > 0 && len(entries) != files {
		return nil, statusf(http.StatusNotFound, "upload %s has %d of its %d files", upload.ID, len(entries), files)
	}
	run := &importRun{done: make(chan struct{})}
	s.imports[upload] = run
	s.users[upload.ID]++
	go func() {
		run.err = s.runImport(upload, entries)
		s.release(upload.ID)
		close(run.done)
	}()
	return run, nil
}

// endImport forgets a run whose outcome has been sent, so that the next request tries a failed one again.
func (s *staging) endImport(upload Upload, run *importRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.imports[upload] == run {
		delete(s.imports, upload)
	}
}

// runImport gives Cassandra links, which it moves away. If the node dies half-way, the files are all still here to try again.
func (s *staging) runImport(upload Upload, entries []fs.DirEntry) error {
	s.importing.Lock()
	defer s.importing.Unlock()
	// Cassandra passes over a folder that is not named KEYSPACE/TABLE.
	files, links := s.folder(upload, "files"), s.folder(upload, "import")
	if err := errors.Join(os.RemoveAll(links), os.MkdirAll(links, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(links)
	var data []string
	for _, entry := range entries {
		link := filepath.Join(links, strings.TrimSuffix(entry.Name(), stagedSuffix))
		if err := os.Link(filepath.Join(files, entry.Name()), link); err != nil {
			return err
		} else if strings.HasSuffix(link, "-Data.db") {
			data = append(data, link)
		}
	}
	if len(data) == 0 {
		return statusf(http.StatusBadRequest, "upload %s has no Data.db", upload.ID)
	}
	if _, err := s.nodetool.output(context.Background(), importTimeout, "import", "--", upload.Keyspace, upload.Table, links); err != nil {
		return err
	}
	for _, link := range data {
		if exists(link) { // nodetool reports no error for a file that it does not take.
			return fmt.Errorf("nodetool import left %s where it was; see Cassandra's log", link)
		}
	}
	s.log.Info("upload imported", "keyspace", upload.Keyspace, "table", upload.Table, "upload", upload.ID, "sstables", len(data))
	if err := os.MkdirAll(s.folder(upload, "imported"), 0o755); err != nil {
		return err
	}
	return os.RemoveAll(files)
}

func (s *staging) hasBegun(upload Upload) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hasBegunLocked(upload)
}

func (s *staging) hasBegunLocked(upload Upload) bool {
	return s.imports[upload] != nil || exists(s.folder(upload, "imported"))
}
