package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// store holds the snapshots that this sidecar made. It touches no others.
type store struct {
	dataDirs []string
	nodetool *nodetool
	lease    time.Duration
	log      *slog.Logger

	mu   sync.Mutex
	held map[Snapshot]*heldSnapshot
	// busy has the snapshots that are being made or cleared, each with a channel closed at the end.
	busy map[Snapshot]chan struct{}
}

type heldSnapshot struct {
	folders  []folder
	lastRead time.Time
}

func openStore(config Config, tool *nodetool) (*store, error) {
	s := &store{
		dataDirs: config.DataDirs, nodetool: tool, lease: cmp.Or(config.Lease, DefaultLease), log: config.Log,
		held: map[Snapshot]*heldSnapshot{}, busy: map[Snapshot]chan struct{}{},
	}
	found, err := findMarked(s.dataDirs)
	for snapshot, folders := range found {
		s.held[snapshot] = &heldSnapshot{folders, time.Now()}
	}
	return s, err
}

// lock makes a clear wait for the create that it undoes.
func (s *store) lock(snapshot Snapshot) (unlock func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.busy[snapshot] != nil {
		done := s.busy[snapshot]
		s.mu.Unlock()
		<-done
		s.mu.Lock()
	}
	s.busy[snapshot] = make(chan struct{})
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		close(s.busy[snapshot])
		delete(s.busy, snapshot)
	}
}

func (s *store) create(ctx context.Context, snapshot Snapshot, ttl string) error {
	defer s.lock(snapshot)()
	if folders, err := findFolders(s.dataDirs, snapshot); err != nil {
		return err
	} else if len(folders) > 0 {
		return statusf(http.StatusConflict, "snapshot %s already exists", snapshot.Name)
	}
	args := []string{"snapshot", "-t", snapshot.Name, "--kt-list", snapshot.Keyspace + "." + snapshot.Table}
	if ttl != "" {
		args = append(args, "--ttl", ttl)
	}
	runErr := s.nodetool.run(ctx, args...)
	if refusal, ok := errors.AsType[*StatusError](runErr); ok && refusal.Code == http.StatusConflict {
		return runErr // Someone else made it meanwhile, and it is theirs.
	}
	folders, err := findFolders(s.dataDirs, snapshot)
	if runErr != nil {
		return errors.Join(runErr, removeFolders(folders))
	}
	if err == nil {
		err = markFolders(folders)
	}
	if err != nil {
		return errors.Join(err, s.undo(context.WithoutCancel(ctx), snapshot, folders))
	}
	if ctx.Err() != nil { // Nobody is left to use it or to clear it.
		return errors.Join(context.Cause(ctx), removeFolders(folders))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[snapshot] = &heldSnapshot{folders, time.Now()}
	s.log.Info("snapshot made", "keyspace", snapshot.Keyspace, "table", snapshot.Table, "snapshot", snapshot.Name)
	return nil
}

// undo removes a snapshot that may lie partly outside the data folders, or not
// be ours to write. Only Cassandra can reach all of it, but it clears a name in
// the whole keyspace, which is safe for a job's name alone.
func (s *store) undo(ctx context.Context, snapshot Snapshot, folders []folder) error {
	if strings.HasPrefix(snapshot.Name, JobPrefix) {
		return s.nodetool.run(ctx, "clearsnapshot", "-t", snapshot.Name, "--", snapshot.Keyspace)
	}
	return errors.Join(removeFolders(folders), fmt.Errorf("nodetool listsnapshots shows what is left of %s", snapshot.Name))
}

func markFolders(folders []folder) error {
	if err := checkWhole(folders); err != nil {
		return err
	}
	for _, f := range folders {
		if err := os.WriteFile(filepath.Join(f.path, markerName), nil, 0o644); err != nil {
			return fmt.Errorf("run the sidecar as the user who runs Cassandra: %w", err)
		}
	}
	return nil
}

// renew extends a snapshot's lease and returns its folders.
func (s *store) renew(snapshot Snapshot) ([]folder, error) {
	s.mu.Lock()
	var folders []folder
	if held := s.held[snapshot]; held != nil {
		folders, held.lastRead = held.folders, time.Now()
	}
	s.mu.Unlock()
	if folders == nil || slices.ContainsFunc(folders, func(f folder) bool { return !f.marked() }) {
		return nil, errNotHeld(snapshot)
	}
	return folders, nil
}

func errNotHeld(snapshot Snapshot) error {
	return statusf(http.StatusNotFound, "snapshot %s of %s.%s not found: it was released, has expired, or is not this sidecar's",
		snapshot.Name, snapshot.Keyspace, snapshot.Table)
}

func (s *store) list(snapshot Snapshot) ([]FileInfo, error) {
	defer s.lock(snapshot)() // Half a listing would pass for a smaller table.
	folders, err := s.renew(snapshot)
	if err != nil {
		return nil, err
	}
	if err := checkWhole(folders); err != nil {
		return nil, err
	}
	files := []FileInfo{}
	for _, f := range folders {
		entries, err := os.ReadDir(f.path)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := entry.Name()
			if listed := strings.HasSuffix(name, ".db") || strings.HasSuffix(name, "TOC.txt"); !listed || !entry.Type().IsRegular() {
				continue
			}
			info, err := entry.Info()
			if err != nil {
				return nil, err
			}
			files = append(files, FileInfo{
				Size: info.Size(), DataDirIndex: f.dataDir,
				SnapshotName: snapshot.Name, KeySpaceName: snapshot.Keyspace, TableName: f.table, FileName: name,
			})
		}
	}
	return files, nil
}

// open returns a regular file of a snapshot. An empty tableID matches any.
func (s *store) open(snapshot Snapshot, tableID string, dataDir int, name string) (*os.File, error) {
	folders, err := s.renew(snapshot)
	if err != nil {
		return nil, err
	}
	for _, f := range folders {
		if f.dataDir != dataDir || !strings.HasSuffix(f.table, tableID) {
			continue
		}
		info, err := os.Lstat(filepath.Join(f.path, name))
		if err == nil && info.Mode().IsRegular() {
			return os.OpenInRoot(f.path, name)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, statusf(http.StatusNotFound, "snapshot %s has no component %s", snapshot.Name, name)
}

// clear removes the folders itself, which is all that nodetool clearsnapshot
// does. That saves starting a JVM, and works while the node is down.
func (s *store) clear(snapshot Snapshot) error {
	defer s.lock(snapshot)()
	s.mu.Lock()
	held := s.held[snapshot]
	s.mu.Unlock()
	if held == nil {
		return errNotHeld(snapshot)
	}
	if err := removeFolders(slices.DeleteFunc(slices.Clone(held.folders), func(f folder) bool { return !f.marked() })); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, snapshot)
	s.log.Info("snapshot cleared", "keyspace", snapshot.Keyspace, "table", snapshot.Table, "snapshot", snapshot.Name)
	return nil
}

// expire clears the snapshots of jobs that died or never released them.
func (s *store) expire() {
	for _, snapshot := range s.unread() {
		if err := s.clear(snapshot); err != nil {
			s.log.Error("cannot clear an expired snapshot", "snapshot", snapshot.Name, "error", err)
		}
	}
}

func (s *store) unread() (snapshots []Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for snapshot, held := range s.held {
		if time.Since(held.lastRead) > s.lease {
			snapshots = append(snapshots, snapshot)
		}
	}
	return snapshots
}
