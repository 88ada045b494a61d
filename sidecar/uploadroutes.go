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
)

const (
	maxCommitSize = 16 << 20
	// importWait is how long a request waits for an import, before it says to ask again.
	importWait = 5 * time.Second
	// uploadStall ends an upload whose client has gone without a word.
	uploadStall = 2 * time.Minute
)

// handleUpload validates the upload that a request names.
func (s *Server) handleUpload(handler func(http.ResponseWriter, *http.Request, Upload) error) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		upload := Upload{ID: r.PathValue("upload"), Keyspace: pathName(r, "keyspace"), Table: pathName(r, "table")}
		switch {
		case !ValidUploadID(upload.ID):
			return statusf(http.StatusBadRequest, "invalid upload id %.120q", upload.ID)
		case r.PathValue("table") != "" && (!schemaName.MatchString(upload.Keyspace) || !schemaName.MatchString(upload.Table)):
			return statusf(http.StatusBadRequest, "invalid table name %.100q.%.100q", upload.Keyspace, upload.Table)
		}
		return handler(w, r, upload)
	})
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

// patientBody gives each read of a request its own deadline.
type patientBody struct {
	io.Reader
	connection *http.ResponseController
}

func (b patientBody) Read(p []byte) (int, error) {
	if err := b.connection.SetReadDeadline(time.Now().Add(uploadStall)); err != nil {
		return 0, err
	}
	return b.Reader.Read(p)
}

func bodyOf(w http.ResponseWriter, r *http.Request) (io.Reader, error) {
	if r.ContentLength < 0 {
		return nil, statusf(http.StatusLengthRequired, "the request needs a Content-Length")
	}
	return patientBody{r.Body, http.NewResponseController(w)}, nil
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request, upload Upload) error {
	start, name := time.Now(), r.PathValue("component")
	if !uploadedName.MatchString(name) {
		return statusf(http.StatusBadRequest, "invalid component name %.100q", name)
	}
	sum, err := digestOf(r.Header)
	if err != nil {
		return err
	}
	body, err := bodyOf(w, r)
	if err != nil {
		return err
	}
	if err := s.uploads.receive(upload, name, io.TeeReader(body, sum), r.ContentLength, func() error {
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

func (s *Server) importUpload(w http.ResponseWriter, r *http.Request, upload Upload) error {
	files, err := strconv.Atoi("0" + r.URL.Query().Get("files"))
	if err != nil {
		return statusf(http.StatusBadRequest, "invalid number of files")
	}
	if !s.uploads.hasBegun(upload) {
		if err := nodeRefusal(s.checkNode(r.Context())); err != nil {
			return err
		}
	}
	run, err := s.uploads.beginImport(upload, files)
	if run != nil {
		select {
		case <-run.done:
			s.uploads.endImport(upload, run)
			err = run.err
		case <-time.After(importWait):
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

func (s *Server) removeUpload(_ http.ResponseWriter, _ *http.Request, upload Upload) error {
	return s.uploads.removeWithAttempts(upload.ID)
}

func (s *Server) saveCommit(w http.ResponseWriter, r *http.Request, upload Upload) error {
	body, err := bodyOf(w, r)
	if err != nil {
		return err
	} else if r.ContentLength > maxCommitSize {
		return statusf(http.StatusRequestEntityTooLarge, "a commit has at most %d bytes", maxCommitSize)
	}
	return s.uploads.writeFile(upload.ID, body, r.ContentLength, func(temporary string) error {
		return os.Rename(temporary, s.uploads.commitPath(upload.ID))
	})
}

func (s *Server) sendCommit(w http.ResponseWriter, _ *http.Request, upload Upload) error {
	commit, err := os.ReadFile(s.uploads.commitPath(upload.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return errNoUpload(upload.ID)
	} else if err == nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(commit) // Fails only when the client has gone.
	}
	return err
}
