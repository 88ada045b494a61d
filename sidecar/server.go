package sidecar

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"cassbridge/cluster"
)

// DefaultLease is how long a snapshot is kept after it was last read.
const DefaultLease = 6 * time.Hour

// Config describes the node that a sidecar serves.
type Config struct {
	// Node is the node's CQL address, with or without a port.
	Node string
	// DataDirs are all of its data_file_directories.
	DataDirs []string
	// Nodetool is the program that drives it, and JMXPort its port, unless zero.
	Nodetool string
	JMXPort  int
	// Lease is how long an unread snapshot is kept. Zero means DefaultLease.
	Lease time.Duration
	Log   *slog.Logger
}

// Server is a sidecar.
type Server struct {
	log       *slog.Logger
	snapshots *store
	// checkNode fails if the node is down or requires a login.
	checkNode func(context.Context) error
}

// NewServer checks the configuration, and takes up the snapshots that an
// earlier run left. The node may be down, but must not require a login.
func NewServer(ctx context.Context, config Config) (*Server, error) {
	s, err := newServer(config, func(ctx context.Context) error { return cluster.Check(ctx, config.Node) })
	if err != nil {
		return nil, err
	}
	if err := s.checkNode(ctx); errors.Is(err, cluster.ErrUnreachable) {
		s.log.Warn("snapshots are refused until the node is up", "error", err)
	} else if err != nil {
		return nil, fmt.Errorf("refusing to serve files: %w", err)
	}
	return s, nil
}

func newServer(config Config, checkNode func(context.Context) error) (*Server, error) {
	for _, dir := range config.DataDirs {
		if _, err := os.ReadDir(dir); err != nil {
			return nil, fmt.Errorf("data folder: %w", err)
		}
	}
	path, err := exec.LookPath(config.Nodetool)
	if err != nil {
		return nil, fmt.Errorf("nodetool: %w", err)
	}
	snapshots, err := openStore(config, newNodetool(path, config.JMXPort))
	return &Server{log: config.Log, snapshots: snapshots, checkNode: checkNode}, err
}

// Serve answers requests until ctx ends, and then finishes those under way.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 16 << 10,
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.snapshots.expireUntil(ctx)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, stopDraining := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer stopDraining()
	return server.Shutdown(drain)
}

func (s *Server) routes() http.Handler {
	const route = "/api/v1/keyspaces/{keyspace}/tables/{table}/snapshots/{snapshot}"
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+healthRoute, func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"status": "OK"})
	})
	mux.Handle("PUT "+route, s.handle(s.create))
	mux.Handle("GET "+route, s.handle(s.list))
	mux.Handle("DELETE "+route, s.handle(s.clear))
	mux.Handle("GET "+route+"/components/{component}", s.handle(s.send))
	return mux
}

// handle validates the snapshot that a request names, and turns an error into a reply.
func (s *Server) handle(handler func(http.ResponseWriter, *http.Request, Snapshot) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		snapshot := Snapshot{Keyspace: pathName(r, "keyspace"), Table: pathName(r, "table"), Name: r.PathValue("snapshot")}
		if r.PathValue("component") != "" {
			snapshot.Table, _ = SplitTableFolder(snapshot.Table)
		}
		err := snapshot.Validate()
		if err == nil {
			err = handler(w, r, snapshot)
		}
		if err == nil {
			return
		}
		refusal, ok := errors.AsType[*StatusError](err)
		if !ok {
			refusal = statusf(http.StatusInternalServerError, "%v", err)
		}
		if refusal.Code >= http.StatusInternalServerError {
			s.log.Error("request failed", "method", r.Method, "path", r.URL.Path, "error", err)
		}
		writeJSON(w, refusal.Code, refusal)
	})
}

// pathName takes off the quotes that Apache's clients put around some names.
func pathName(r *http.Request, key string) string { return strings.Trim(r.PathValue(key), `"`) }

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // Fails only when the client has gone.
}

func (s *Server) create(w http.ResponseWriter, r *http.Request, snapshot Snapshot) error {
	ttl := r.URL.Query().Get("ttl")
	if ttl != "" && !ttlValue.MatchString(ttl) {
		return statusf(http.StatusBadRequest, "invalid ttl %.100q: write it as 30m or 2d", ttl)
	}
	// The node may have been restarted with logins since the sidecar started.
	if err := s.checkNode(r.Context()); errors.Is(err, cluster.ErrLoginRequired) {
		return statusf(http.StatusForbidden, "%v", err)
	} else if err != nil {
		return statusf(http.StatusServiceUnavailable, "%v", err)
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
