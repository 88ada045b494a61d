package sidecar

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"cassbridge/sidecar/wire"
)

func (s *Server) saveOutcome(w http.ResponseWriter, r request, upload wire.Upload) error {
	if err := s.saveCommit(w, r, upload); err != nil {
		return err
	}
	return s.uploads.finish(upload.ID)
}

// finish leaves only a job's commit, and the note that it has been imported.
func (s *staging) finish(id string) error {
	for _, attempt := range s.ids() {
		if strings.HasPrefix(attempt, id+":") {
			_ = s.remove(attempt, removal{}) // One that is still being sent is left to its sender, or to its lease.
		}
	}
	return os.WriteFile(s.finishedPath(id), nil, 0o644)
}

// finishedPath marks an upload that holds no files any more, and so is not listed among the jobs.
func (s *staging) finishedPath(id string) string { return filepath.Join(s.root(id), "finished") }
