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
	"strings"
	"time"

	"cassbridge/cluster"
)

const (
	// DefaultLease is how long a snapshot is kept after it was last read.
	DefaultLease = 6 * time.Hour
	// DefaultUploadLease is how long an upload is kept after it was last used.
	DefaultUploadLease = 24 * time.Hour
)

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
	// StagingDir takes uploads. Empty means a hidden folder in the first of DataDirs.
	StagingDir string
	// UploadLease is how long an unused upload is kept. Zero means DefaultUploadLease.
	UploadLease time.Duration
	// MinFreePercent is the part of the staging folder's disk that uploads must leave.
	MinFreePercent float64
	Log            *slog.Logger
}

// Server is a sidecar.
type Server struct {
	log       *slog.Logger
	node      string
	nodetool  *nodetool
	snapshots *store
	uploads   *staging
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
		s.log.Warn("snapshots and imports are refused until the node is up", "error", err)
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
	s := &Server{log: config.Log, node: config.Node, nodetool: newNodetool(path, config.JMXPort), checkNode: checkNode}
	if s.uploads, err = newStaging(config, s.nodetool); err != nil {
		return nil, err
	}
	s.snapshots, err = openStore(config, s.nodetool)
	return s, err
}

// Serve answers requests until ctx ends, and then finishes those under way.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 16 << 10,
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go repeatUntil(ctx, s.snapshots.lease, s.snapshots.expire)
	go repeatUntil(ctx, s.uploads.lease, s.uploads.expire)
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

// repeatUntil calls expire often enough for a lease.
func repeatUntil(ctx context.Context, lease time.Duration, expire func()) {
	ticker := time.NewTicker(min(lease/4, time.Minute))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			expire()
		}
	}
}

func (s *Server) routes() http.Handler {
	const route = "/api/v1/keyspaces/{keyspace}/tables/{table}/snapshots/{snapshot}"
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+healthRoute, func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"status": "OK"})
	})
	mux.Handle("PUT "+route, s.handleSnapshot(s.create))
	mux.Handle("GET "+route, s.handleSnapshot(s.list))
	mux.Handle("DELETE "+route, s.handleSnapshot(s.clear))
	mux.Handle("PUT "+route+"/lease", s.handleSnapshot(s.renew))
	mux.Handle("GET "+route+"/components/{component}", s.handleSnapshot(s.send))
	mux.Handle("GET /api/v1/keyspaces/{keyspace}/token-range-replicas", s.handle(s.tokenRangeReplicas))

	const upload = "/api/v1/uploads/{upload}"
	const uploadedTable = upload + "/keyspaces/{keyspace}/tables/{table}"
	mux.Handle("PUT "+uploadedTable+"/components/{component}", s.handleUpload(s.receive))
	mux.Handle("PUT "+uploadedTable+"/import", s.handleUpload(s.importUpload))
	mux.Handle("PUT "+uploadedTable+"/gather", s.handleUpload(s.gather))
	mux.Handle("DELETE "+upload, s.handleUpload(s.removeUpload))
	mux.Handle("PUT "+upload+"/commit", s.handleUpload(s.saveCommit))
	mux.Handle("GET "+upload+"/commit", s.handleUpload(s.sendCommit))
	return mux
}

// handle turns an error into a reply.
func (s *Server) handle(handler func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := handler(w, r)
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

// nodeRefusal is the reply to a failure to reach the node, which may have been restarted with logins since the sidecar started.
func nodeRefusal(err error) error {
	if errors.Is(err, cluster.ErrLoginRequired) {
		return statusf(http.StatusForbidden, "%v", err)
	} else if err != nil {
		return statusf(http.StatusServiceUnavailable, "%v", err)
	}
	return nil
}
