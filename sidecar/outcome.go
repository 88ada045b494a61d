package sidecar

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// SaveOutcome replaces a finished job's commit with one that has its result, and frees the job's files.
// Commit returns it until the lease runs out. Apache's sidecar answers that the route is not found.
func (c *Client) SaveOutcome(ctx context.Context, node, id string, commit []byte) error {
	return c.retry(ctx, node, call{method: http.MethodPut, path: uploadPath(id) + "/outcome", untilStalled: true, body: sectionOf(commit)})
}

func (s *Server) saveOutcome(w http.ResponseWriter, r request, upload Upload) error {
	if err := s.saveCommit(w, r, upload); err != nil {
		return err
	}
	return s.uploads.finish(upload.ID)
}

// finish leaves only a job's commit, and the note that it has been imported.
func (s *staging) finish(id string) error {
	for _, attempt := range s.ids() {
		if strings.HasPrefix(attempt, id+":") {
			_ = s.remove(attempt, time.Time{}) // One that is still being sent is left to its sender, or to its lease.
		}
	}
	return os.WriteFile(s.finishedPath(id), nil, 0o644)
}

// finishedPath marks an upload that holds no files any more, and so is not listed among the jobs.
func (s *staging) finishedPath(id string) string { return filepath.Join(s.root(id), "finished") }
