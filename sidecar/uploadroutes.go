package sidecar

import (
	"crypto/md5"
	"encoding/base64"
	"errors"
	"hash"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/OneOfOne/xxhash"

	"cassbridge/cluster"
)

const (
	maxCommitSize = 16 << 20
	// importWait is how long a request waits for an import, before it says to ask again.
	importWait = 5 * time.Second
)

// onUpload validates the upload that a request names, and the caller's right to it.
func (s *Server) onUpload(access cluster.Access, handler func(http.ResponseWriter, request, Upload) error) func(http.ResponseWriter, request) error {
	return func(w http.ResponseWriter, r request) error {
		upload := Upload{ID: r.PathValue("upload"), Keyspace: pathName(r, "keyspace"), Table: pathName(r, "table")}
		if !ValidUploadID(upload.ID) {
			return statusf(http.StatusBadRequest, "invalid upload id %.120q", upload.ID)
		}
		if access != anyAccess {
			if !schemaName.MatchString(upload.Keyspace) || !schemaName.MatchString(upload.Table) {
				return statusf(http.StatusBadRequest, "invalid table name %.100q.%.100q", upload.Keyspace, upload.Table)
			} else if err := r.May(r.Context(), access, upload.Keyspace, upload.Table); err != nil {
				return nodeRefusal(err)
			}
		}
		if err := s.uploads.checkOwner(upload.ID, r); err != nil {
			return err
		}
		return handler(w, r, upload)
	}
}

// digest is the checksum that an upload must have.
type digest struct {
	hash.Hash
	want  string
	spell func() string
}

func digestOf(header http.Header) (*digest, error) {
	if want := header.Get(xxHashHeader); want != "" {
		seed, err := strconv.ParseUint("0"+header.Get(xxHashSeedHeader), 16, 32)
		if err != nil {
			return nil, statusf(http.StatusBadRequest, "invalid %s", xxHashSeedHeader)
		}
		sum := xxhash.NewS32(uint32(seed))
		return &digest{sum, strings.TrimLeft(strings.ToLower(want), "0"), func() string { return strings.TrimLeft(spellXXHash(sum), "0") }}, nil
	} else if want := header.Get("Content-MD5"); want != "" {
		sum := md5.New()
		return &digest{sum, want, func() string { return base64.StdEncoding.EncodeToString(sum.Sum(nil)) }}, nil
	}
	return nil, statusf(http.StatusBadRequest, "an upload needs the header %s or Content-MD5", xxHashHeader)
}

func spellXXHash(sum *xxhash.XXHash32) string { return strconv.FormatUint(uint64(sum.Sum32()), 16) }

func (s *Server) receive(w http.ResponseWriter, r request, upload Upload) error {
	start, name := time.Now(), r.PathValue("component")
	if !uploadedName.MatchString(name) {
		return statusf(http.StatusBadRequest, "invalid component name %.100q", name)
	}
	sum, err := digestOf(r.Header)
	if err != nil {
		return err
	}
	body, err := s.bodyOf(w, r)
	if err != nil {
		return err
	}
	leave, err := s.receiving.enter(r.Context())
	if err != nil {
		return err
	}
	defer leave()
	if err := s.uploads.receive(r, upload, name, io.TeeReader(body, sum), r.ContentLength, func() error {
		if got := sum.spell(); got != sum.want {
			return statusf(statusChecksumMismatch, "%s has the checksum %s, not %.100s", name, got, sum.want)
		}
		return nil
	}); err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, map[string]any{
		"uploadId": upload.ID, "uploadSizeBytes": r.ContentLength, "serviceTimeMillis": time.Since(start).Milliseconds(),
	})
	return nil
}

func (s *Server) importUpload(w http.ResponseWriter, r request, upload Upload) error {
	files, err := strconv.Atoi("0" + r.URL.Query().Get("files"))
	if err != nil {
		return statusf(http.StatusBadRequest, "invalid number of files")
	}
	if !s.uploads.hasBegun(upload) {
		if err := nodeRefusal(r.Ping(r.Context())); err != nil {
			return err
		}
	}
	run, err := s.uploads.beginImport(r, upload, files)
	if run != nil {
		select {
		case <-run.done:
			s.uploads.endImport(upload, run)
			err = run.err
		case <-time.After(importWait):
			// An import can take hours, but not on a node that has stopped answering.
			if err := r.Ping(r.Context()); errors.Is(err, cluster.ErrUnreachable) {
				return nodeRefusal(err)
			}
			w.WriteHeader(http.StatusAccepted)
			return nil
		case <-r.Context().Done():
			return nil
		}
	}
	if err == nil {
		writeJSON(w, http.StatusOK, map[string]any{"success": true, "uploadId": upload.ID, "keyspace": upload.Keyspace, "tableName": upload.Table})
	}
	return err
}

func (s *Server) removeUpload(_ http.ResponseWriter, _ request, upload Upload) error {
	return s.uploads.removeWithAttempts(upload.ID)
}

func (s *Server) saveCommit(w http.ResponseWriter, r request, upload Upload) error {
	body, err := s.bodyOf(w, r)
	if err != nil {
		return err
	} else if r.ContentLength > maxCommitSize {
		return statusf(http.StatusRequestEntityTooLarge, "a commit has at most %d bytes", maxCommitSize)
	} else if !exists(s.uploads.root(upload.ID)) { // Making one takes a permission.
		return errNoUpload(upload.ID)
	}
	return s.uploads.writeFile(r, upload.ID, body, r.ContentLength, func(temporary string) error {
		return renameDurably(temporary, s.uploads.commitPath(upload.ID))
	})
}

func (s *Server) sendCommit(w http.ResponseWriter, _ request, upload Upload) error {
	commit, err := os.ReadFile(s.uploads.commitPath(upload.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return errNoUpload(upload.ID)
	} else if err == nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(commit) // Fails only when the client has gone.
	}
	return err
}
