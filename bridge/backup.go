package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cassbridge/bridge/run"
	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/internal/allow"
	"cassbridge/internal/manifest"
	"cassbridge/recordreader"
	"cassbridge/snapshot"
	"cassbridge/splits"
	"cassbridge/sstable"
)

// backupNode stands in a ticket for all of a backup's folders, so that no ticket names a path.
const backupNode = "backup"

// backupSource reads folders of SSTables in place of a cluster. They are listed once, and need no snapshot and no lease.
type backupSource struct {
	options snapshot.BackupOptions
	clock   time.Time
	allowed allow.Set
	indexes *sstable.Cache

	mu      sync.Mutex
	folders *snapshot.Backup
	opened  map[cql.TableName]*snapshot.BackupTable
}

func newBackupSource(config Config, indexes *sstable.Cache) *backupSource {
	return &backupSource{
		options: config.Backup, clock: config.Clock, allowed: config.Allow, indexes: indexes, opened: map[cql.TableName]*snapshot.BackupTable{},
	}
}

func (b *backupSource) openLocked(ctx context.Context) (err error) {
	if b.folders == nil {
		b.folders, err = snapshot.OpenBackup(ctx, b.options)
	}
	return err
}

func (b *backupSource) close() {
	if b.folders != nil {
		b.folders.Close()
	}
}

func (b *backupSource) tables(ctx context.Context) (map[string][]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.openLocked(ctx); err != nil {
		return nil, err
	}
	return b.folders.Tables(), nil
}

func (b *backupSource) table(ctx context.Context, name cql.TableName) (*snapshot.BackupTable, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.openLocked(ctx); err != nil {
		return nil, err
	}
	if table := b.opened[name]; table != nil {
		return table, nil
	}
	table, err := b.folders.Table(ctx, name, b.indexes)
	if err != nil {
		return nil, err
	}
	b.opened[name] = table
	b.opened[ExactName(table.Table.Schema)] = table
	return table, nil
}

func (b *backupSource) describe(ctx context.Context, request Request) (*Survey, error) {
	return b.survey(ctx, request)
}

func (b *backupSource) survey(ctx context.Context, request Request) (*Survey, error) {
	if request.TrustRepaired {
		return nil, fmt.Errorf("trust-repaired is %w for a backup, whose folders do not show which are replicas of each other", cql.ErrUnsupported)
	}
	table, err := b.table(ctx, request.Table)
	if err != nil {
		return nil, err
	}
	if live := table.LiveFolders(); len(live) > 0 {
		allowed := slices.Concat(b.allowed, request.Allow)
		err := allowed.Refuse(allow.LiveFolder, "%s is the table's own data folder, which lacks the rows that are still in memtables; read a snapshot", live[0])
		if err != nil {
			return nil, err
		}
	}
	s := &Survey{
		Request: request, Table: table.Table, backup: table, Clock: cmp.Or(b.clock, time.Now()).UTC(), readAt: time.Now(),
		Ring:        &cluster.Ring{Nodes: []*cluster.Node{{Address: backupNode, Tokens: []int64{cql.MaxToken}}}},
		Replication: cluster.Replication{"": 1}, Quotas: []cluster.Quota{{Replicas: 1}},
	}
	return s, s.chooseRows()
}

func (b *backupSource) identify(s *Survey, settings run.Settings) {
	settings.Set("backup", s.backup.Fingerprint)
	settings.Set("as-of", b.clock.UTC())
}

func (b *backupSource) takeSnapshot(_ context.Context, job *Job, _, _ []string) (map[string]*snapshot.Replica, Failures) {
	table := job.Survey.backup
	return map[string]*snapshot.Replica{backupNode: {Bytes: table.Bytes, Fingerprint: table.Fingerprint}}, nil
}

func (b *backupSource) find(context.Context, Handle) Failures { return nil }

func (b *backupSource) renew(context.Context, Handle) time.Duration { return longestRenewal }

func (b *backupSource) release(context.Context, Handle) error { return nil }

// plannedTable finds the files that a ticket was planned on.
func (b *backupSource) plannedTable(ctx context.Context, ticket *Ticket) (*snapshot.BackupTable, error) {
	table, err := b.table(ctx, ExactName(ticket.Schema))
	if err != nil {
		return nil, err
	}
	if !table.Matches(ticket.Fingerprints[backupNode]) {
		return nil, errors.New("this bridge reads a backup, and not the files that the job was planned on")
	}
	return table, nil
}

// origin says which folders a job reads, and how old the oldest of them is.
func (b *backupSource) origin(ctx context.Context, ticket *Ticket, _ Request, origin *manifest.Source) error {
	table, err := b.plannedTable(ctx, ticket)
	if err != nil {
		return err
	}
	folders, err := table.Origins(ctx, b.indexes)
	if err != nil {
		return err
	}
	origin.Backup = &manifest.Backup{AsOf: ticket.Clock}
	for _, folder := range folders {
		origin.Backup.Folders = append(origin.Backup.Folders, manifest.Folder{URL: folder.URL, Time: folder.Time, TimeSource: string(folder.TimeSource)})
	}
	oldest := slices.MinFunc(folders, func(a, b snapshot.Origin) int { return a.Time.Compare(b.Time) })
	origin.SnapshotTime = oldest.Time
	return nil
}

func (b *backupSource) read(ctx context.Context, ticket *Ticket, query recordreader.Query, emit func(recordreader.Batch) error) error {
	table, err := b.plannedTable(ctx, ticket)
	if err != nil {
		return err
	}
	ranges := splits.Split{Pieces: ticket.Pieces}.Ranges()
	replicas := make([]recordreader.Replica, len(table.Replicas))
	for i, replica := range table.Replicas {
		replicas[i].Ranges = ranges
		replicas[i].SSTables, err = replica.SSTables(ctx, b.indexes)
		if err != nil {
			return err
		}
	}
	return recordreader.Read(ctx, query, replicas, emit)
}
