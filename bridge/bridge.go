// Package bridge runs a job from snapshot to clean-up, and serves jobs over Arrow Flight.
package bridge

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"cassbridge/cluster"
	"cassbridge/cql"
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
	// ReadTimeout is how long a sidecar may take over one read. Zero means 30 seconds.
	ReadTimeout time.Duration
	// Backup, if it has locations, is read in place of a cluster.
	Backup snapshot.BackupOptions
	// Clock, unless zero, decides a backup's TTLs in place of the present.
	Clock time.Time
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
	// backup is nil for a cluster.
	backup *backup

	mu       sync.Mutex
	replicas map[replicaKey]*cachedReplica
	// failedAt has when a read from each node last failed.
	failedAt map[string]time.Time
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
	b := &Bridge{
		hosts: config.Hosts, log: cmp.Or(config.Log, slog.Default()),
		sidecars: sidecar.NewClient(cmp.Or(config.SidecarPort, sidecar.DefaultPort)),
		indexes:  sstable.NewCache(indexCacheBytes),
		replicas: map[replicaKey]*cachedReplica{}, failedAt: map[string]time.Time{},
	}
	b.sidecars.ReadTimeout = cmp.Or(config.ReadTimeout, sidecar.DefaultReadTimeout)
	if len(config.Backup.Locations) > 0 {
		b.backup = &backup{options: config.Backup, clock: config.Clock, indexes: b.indexes, tables: map[cql.TableName]*snapshot.BackupTable{}}
	}
	return b
}

// Close drops the bridge's connections. It releases no snapshot.
func (b *Bridge) Close() {
	if b.sidecars.Close(); b.backup != nil && b.backup.folders != nil {
		b.backup.folders.Close()
	}
}

func (b *Bridge) connect(ctx context.Context) (*cluster.Conn, error) {
	if b.backup != nil {
		return nil, fmt.Errorf("this bridge reads a backup, so loading is %w", cql.ErrUnsupported)
	}
	return cluster.Connect(ctx, b.hosts)
}

// Tables lists the tables of each keyspace.
func (b *Bridge) Tables(ctx context.Context) (map[string][]string, error) {
	if b.backup != nil {
		return b.backup.list(ctx)
	}
	conn, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Tables(ctx)
}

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
