// Package bridge runs a job from snapshot to clean-up, and serves jobs over Arrow Flight.
package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/internal/allow"
	"cassbridge/internal/throttle"
	"cassbridge/sidecar"
	"cassbridge/snapshot"
	"cassbridge/sstable"
)

const indexCacheBytes = 64 << 20

// Config says how to reach a cluster.
type Config struct {
	// Hosts are any of its nodes.
	Hosts []string
	// Dialer has the login, which is for the sidecars too.
	Dialer cluster.Dialer
	// Sidecars has their port, which is the same on every node, and their TLS.
	Sidecars sidecar.ClientOptions
	// Backup, if it has locations, is read in place of a cluster.
	Backup snapshot.BackupOptions
	// Clock, unless zero, decides a backup's TTLs in place of the present.
	Clock time.Time
	// Allow has the refusals to read a backup that are waived for every job.
	Allow allow.Set
	// Log receives warnings. Nil means slog's default.
	Log *slog.Logger
}

// Bridge plans and reads jobs. All that it keeps of a job is a cache, so any
// bridge can read any ticket. It is safe for concurrent use.
type Bridge struct {
	hosts    []string
	dialer   cluster.Dialer
	log      *slog.Logger
	sidecars *sidecar.Client
	indexes  *sstable.Cache
	// backup is nil for a cluster.
	backup *backup

	members    members
	replicas   idleCache[replicaKey, *snapshot.Replica]
	paces      idleCache[paceKey, *throttle.Rate]
	placements idleCache[placementKey, []cluster.Ownership]

	replicaFailures atomic.Int64
	mu              sync.Mutex
	// failedAt has when a read from each node last failed.
	failedAt map[string]time.Time
}

type replicaKey struct {
	snapshot sidecar.Snapshot
	node     string
}

// New returns a bridge. It does not connect yet.
func New(config Config) *Bridge {
	b := &Bridge{
		hosts: config.Hosts, dialer: config.Dialer, log: cmp.Or(config.Log, slog.Default()),
		indexes: sstable.NewCache(indexCacheBytes), failedAt: map[string]time.Time{},
	}
	config.Sidecars.Login = config.Dialer.Login
	config.Sidecars.Trust = b.trust
	config.Sidecars.Log = b.log
	b.sidecars = sidecar.NewClient(config.Sidecars)
	if len(config.Backup.Locations) > 0 {
		b.backup = &backup{options: config.Backup, clock: config.Clock, allowed: config.Allow, indexes: b.indexes, tables: map[cql.TableName]*snapshot.BackupTable{}}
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
	return b.connectTo(ctx, b.hosts)
}

// errOwnLogin keeps a client from taking a refusal of the bridge's login for one of its own.
var errOwnLogin = errors.New("give --username, and its password in CASSBRIDGE_PASSWORD or --password-file")

func (b *Bridge) connectTo(ctx context.Context, hosts []string) (*cluster.Conn, error) {
	conn, err := b.dialer.Connect(ctx, hosts)
	if errors.Is(err, cluster.ErrLoginRequired) || errors.Is(err, cluster.ErrLoginRefused) {
		err = fmt.Errorf("%w; %w", err, errOwnLogin)
	}
	return conn, err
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
func (b *Bridge) replica(ctx context.Context, key replicaKey, tableID string) (*snapshot.Replica, error) {
	return b.replicas.get(key, func() (*snapshot.Replica, error) {
		return snapshot.List(ctx, b.sidecars, key.node, key.snapshot, tableID)
	})
}

// sstables opens a node's part of the snapshot that a ticket was planned on.
func (b *Bridge) sstables(ctx context.Context, ticket *Ticket, node string) ([]*sstable.Table, error) {
	replica, err := b.replica(ctx, replicaKey{ticket.snapshot(), node}, ticket.Schema.ID)
	if err != nil {
		return nil, err
	}
	if !replica.Matches(ticket.Fingerprints[node]) {
		return nil, fmt.Errorf("snapshot %s on %s no longer has the files that the job was planned on", ticket.Snapshot, node)
	}
	return replica.SSTables(ctx, b.indexes)
}
