// Package bridge runs a job from snapshot to clean-up, and serves jobs over Arrow Flight.
package bridge

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"cassbridge/sidecar"
	"cassbridge/snapshot"
	"cassbridge/sstable"
)

const (
	indexCacheBytes = 64 << 20
	// replicaIdle is how long an unread snapshot's listing and headers are kept.
	replicaIdle = 10 * time.Minute
)

// Config says how to reach a cluster.
type Config struct {
	// Hosts are any of its nodes.
	Hosts []string
	// SidecarPort is the same on every node. Zero means 9043.
	SidecarPort int
	// Log receives warnings. Nil means slog's default.
	Log *slog.Logger
}

// Bridge plans and reads jobs. All that it keeps of a job is a cache, so any
// bridge can read any ticket. It is safe for concurrent use.
type Bridge struct {
	hosts    []string
	log      *slog.Logger
	sidecars *sidecar.Client
	indexes  *sstable.Cache

	mu       sync.Mutex
	replicas map[replicaKey]*cachedReplica
}

type replicaKey struct {
	snapshot sidecar.Snapshot
	node     string
}

type cachedReplica struct {
	lastUsed time.Time

	listing sync.Mutex
	replica *snapshot.Replica
}

// New returns a bridge. It does not connect yet.
func New(config Config) *Bridge {
	return &Bridge{
		hosts: config.Hosts, log: cmp.Or(config.Log, slog.Default()),
		sidecars: sidecar.NewClient(cmp.Or(config.SidecarPort, sidecar.DefaultPort)),
		indexes:  sstable.NewCache(indexCacheBytes),
		replicas: map[replicaKey]*cachedReplica{},
	}
}

// Close drops the bridge's connections. It releases no snapshot.
func (b *Bridge) Close() { b.sidecars.Close() }

// replica lists a snapshot on a node, once per process.
func (b *Bridge) replica(ctx context.Context, key replicaKey, tableID string) (_ *snapshot.Replica, err error) {
	b.mu.Lock()
	cached := b.replicas[key]
	if cached == nil {
		for other, c := range b.replicas {
			if time.Since(c.lastUsed) > replicaIdle {
				delete(b.replicas, other)
			}
		}
		cached = &cachedReplica{}
		b.replicas[key] = cached
	}
	cached.lastUsed = time.Now()
	b.mu.Unlock()

	cached.listing.Lock()
	defer cached.listing.Unlock()
	if cached.replica == nil {
		cached.replica, err = snapshot.List(ctx, b.sidecars, key.node, key.snapshot, tableID)
	}
	return cached.replica, err
}

// sstables opens a node's part of the snapshot that a ticket was planned on.
func (b *Bridge) sstables(ctx context.Context, ticket *Ticket, node string) ([]*sstable.Table, error) {
	replica, err := b.replica(ctx, replicaKey{ticket.snapshot(), node}, ticket.Schema.ID)
	if err != nil {
		return nil, err
	}
	if replica.Fingerprint != ticket.Fingerprints[node] {
		return nil, fmt.Errorf("snapshot %s on %s no longer has the files that the job was planned on", ticket.Snapshot, node)
	}
	return replica.SSTables(ctx, b.indexes)
}

func (b *Bridge) forget(key replicaKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.replicas, key)
}
