package sidecar

import (
	"net"
	"net/http"
	"strconv"
	"time"
)

// handleSnapshot validates the snapshot that a request names.
func (s *Server) handleSnapshot(handler func(http.ResponseWriter, *http.Request, Snapshot) error) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		snapshot := Snapshot{Keyspace: pathName(r, "keyspace"), Table: pathName(r, "table"), Name: r.PathValue("snapshot")}
		if r.PathValue("component") != "" {
			snapshot.Table, _ = SplitTableFolder(snapshot.Table)
		}
		if err := snapshot.Validate(); err != nil {
			return err
		}
		return handler(w, r, snapshot)
	})
}

func (s *Server) create(w http.ResponseWriter, r *http.Request, snapshot Snapshot) error {
	ttl := r.URL.Query().Get("ttl")
	if ttl != "" && !ttlValue.MatchString(ttl) {
		return statusf(http.StatusBadRequest, "invalid ttl %.100q: write it as 30m or 2d", ttl)
	}
	if err := nodeRefusal(s.checkNode(r.Context())); err != nil {
		return err
	}
	if err := s.snapshots.create(r.Context(), snapshot, ttl); err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, map[string]string{"result": "Success"})
	return nil
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, snapshot Snapshot) error {
	files, err := s.snapshots.list(snapshot)
	if err != nil {
		return err
	}
	local := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	for i := range files {
		files[i].Host, files[i].Port = local.IP.String(), local.Port
	}
	writeJSON(w, http.StatusOK, listing{files})
	return nil
}

func (s *Server) renew(w http.ResponseWriter, _ *http.Request, snapshot Snapshot) error {
	_, err := s.snapshots.renew(snapshot)
	if err == nil {
		writeJSON(w, http.StatusOK, renewal{s.snapshots.lease.Seconds()})
	}
	return err
}

func (s *Server) clear(_ http.ResponseWriter, _ *http.Request, snapshot Snapshot) error {
	return s.snapshots.clear(snapshot)
}

func (s *Server) send(w http.ResponseWriter, r *http.Request, snapshot Snapshot) error {
	component := r.PathValue("component")
	if !componentName.MatchString(component) {
		return statusf(http.StatusBadRequest, "invalid component name %.100q", component)
	}
	var dataDir int
	if text := r.URL.Query().Get("dataDirectoryIndex"); text != "" {
		var err error
		if dataDir, err = strconv.Atoi(text); err != nil || dataDir < 0 || dataDir >= len(s.snapshots.dataDirs) {
			return statusf(http.StatusBadRequest, "invalid data directory index %.100q", text)
		}
	}
	_, tableID := SplitTableFolder(pathName(r, "table"))
	file, err := s.snapshots.open(snapshot, tableID, dataDir, component)
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	// Given an *os.File and the plain ResponseWriter, this ends in sendfile.
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}
