package sidecar

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"cassbridge/internal/buildversion"
)

// The kinds of a Holding.
const (
	HeldSnapshot = "snapshot"
	HeldUpload   = "upload"
)

// Holding is what one job keeps on one node.
type Holding struct {
	Kind string `json:"kind"`
	// Job is a snapshot's name, or an upload's id without its attempts.
	Job      string    `json:"job"`
	Keyspace string    `json:"keyspace"`
	Table    string    `json:"table"`
	Owner    Owner     `json:"owner"`
	Since    time.Time `json:"since"`
	Expires  time.Time `json:"expires"`
	Bytes    int64     `json:"bytes"`
	// Pinned is the disk space that it alone takes: all of an upload, and a snapshot's files that compaction has replaced.
	Pinned int64 `json:"pinnedBytes"`
	// Interrupted marks a snapshot during which the sidecar died. The job that asked for it went on without it, or failed.
	Interrupted bool `json:"interrupted,omitempty"`
}

// Inventory is a sidecar's state.
type Inventory struct {
	Version string    `json:"version"`
	Jobs    []Holding `json:"jobs"`
	Disks   []Disk    `json:"disks"`
}

func (s *Server) listJobs(w http.ResponseWriter, r request) error {
	inventory := s.inventory()
	inventory.Jobs = slices.DeleteFunc(inventory.Jobs, func(h Holding) bool { return !h.Owner.admits(r) })
	writeJSON(w, http.StatusOK, inventory)
	return nil
}

func (s *Server) inventory() Inventory {
	s.snapshots.adoptInterrupted()
	inventory := Inventory{Version: buildversion.String(), Jobs: s.uploads.holdings(), Disks: []Disk{}}
	for snapshot, held := range s.snapshots.all() {
		h := Holding{
			Kind: HeldSnapshot, Job: snapshot.Name, Keyspace: snapshot.Keyspace, Table: snapshot.Table,
			Owner: held.Owner, Since: held.Made, Expires: held.lastRead.Add(s.snapshots.lease), Interrupted: held.Interrupted,
		}
		for _, f := range held.folders {
			size, pinned := f.usage()
			h.Bytes, h.Pinned = h.Bytes+size, h.Pinned+pinned
		}
		inventory.Jobs = append(inventory.Jobs, h)
	}
	slices.SortFunc(inventory.Jobs, func(a, b Holding) int { return a.Since.Compare(b.Since) })
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(append([]string{s.uploads.dir}, s.snapshots.dataDirs...)))) {
		if disk, err := diskOf(dir, s.snapshots.minFreePercent); err == nil { // There is no staging folder before the first upload.
			inventory.Disks = append(inventory.Disks, disk)
		}
	}
	return inventory
}

func (s *staging) holdings() []Holding {
	holdings, places := []Holding{}, map[string]int{}
	for _, id := range s.ids() { // A job's own upload comes before its attempts.
		root, err := os.Stat(s.root(id))
		if err != nil || exists(s.finishedPath(id)) {
			continue
		}
		if _, found := places[jobOf(id)]; !found {
			owner, _ := s.ownerOf(id)
			places[jobOf(id)], holdings = len(holdings), append(holdings, Holding{Kind: HeldUpload, Job: jobOf(id), Owner: owner, Since: root.ModTime()})
		}
		h := &holdings[places[jobOf(id)]]
		if expires := root.ModTime().Add(s.lease); expires.After(h.Expires) {
			h.Expires = expires
		}
		h.addStaged(os.DirFS(s.root(id)))
	}
	return holdings
}

func (h *Holding) addStaged(upload fs.FS) {
	tables, _ := fs.Glob(upload, "*/*/*") // The patterns are sound.
	for _, path := range tables {
		h.Keyspace, h.Table = filepath.Base(filepath.Dir(path)), filepath.Base(path)
	}
	files, _ := fs.Glob(upload, "files/*/*/*")
	for _, path := range files {
		if info, err := fs.Stat(upload, path); err == nil {
			h.Bytes += info.Size() / max(int64(info.Sys().(*syscall.Stat_t).Nlink), 1) // A gathered file has two names.
			if h.Pinned = h.Bytes; info.ModTime().Before(h.Since) {
				h.Since = info.ModTime()
			}
		}
	}
}
