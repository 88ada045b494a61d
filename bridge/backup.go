package bridge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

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

// backup is folders that a bridge reads in place of a cluster. They are listed once.
type backup struct {
	options snapshot.BackupOptions
	clock   time.Time
	allowed allow.Set
	indexes *sstable.Cache

	mu      sync.Mutex
	folders *snapshot.Backup
	tables  map[cql.TableName]*snapshot.BackupTable
}

// open needs mu.
func (b *backup) open(ctx context.Context) (err error) {
	if b.folders == nil {
		b.folders, err = snapshot.OpenBackup(ctx, b.options)
	}
	return err
}

func (b *backup) list(ctx context.Context) (map[string][]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.open(ctx); err != nil {
		return nil, err
	}
	return b.folders.Tables(), nil
}

func (b *backup) table(ctx context.Context, name cql.TableName) (*snapshot.BackupTable, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.open(ctx); err != nil || b.tables[name] != nil {
		return b.tables[name], err
	}
	table, err := b.folders.Table(ctx, name, b.indexes)
	if err != nil {
		return nil, err
	}
	b.tables[name], b.tables[exactName(table.Table.Schema)] = table, table
	return table, nil
}

func exactName(schema cql.Schema) cql.TableName {
	return cql.TableName{Keyspace: cql.Name{Text: schema.Keyspace, Quoted: true}, Table: cql.Name{Text: schema.Name, Quoted: true}}
}

func (b *backup) survey(ctx context.Context, request Request) (*survey, error) {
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
	s := &survey{
		request: request, table: table.Table, backup: table, clock: cmp.Or(b.clock, time.Now()).UTC(), readAt: time.Now(),
		ring:        &cluster.Ring{Nodes: []*cluster.Node{{Address: backupNode, Tokens: []int64{cql.MaxToken}}}},
		replication: cluster.Replication{"": 1}, quotas: []cluster.Quota{{Replicas: 1}},
	}
	return s, s.chooseRows()
}

// plannedTable finds the files that a ticket was planned on.
func (b *backup) plannedTable(ctx context.Context, ticket *Ticket) (*snapshot.BackupTable, error) {
	table, err := b.table(ctx, exactName(ticket.Schema))
	if err != nil {
		return nil, err
	}
	if !table.Matches(ticket.Fingerprints[backupNode]) {
		return nil, errors.New("this bridge reads a backup, and not the files that the job was planned on")
	}
	return table, nil
}

// describe says, for a manifest, which folders a job reads, and how old the oldest of them is.
func (b *backup) describe(ctx context.Context, ticket *Ticket) (*manifest.Backup, time.Time, error) {
	table, err := b.plannedTable(ctx, ticket)
	if err != nil {
		return nil, time.Time{}, err
	}
	origins, err := table.Origins(ctx, b.indexes)
	if err != nil {
		return nil, time.Time{}, err
	}
	description := &manifest.Backup{AsOf: ticket.Clock}
	for _, origin := range origins {
		description.Folders = append(description.Folders, manifest.Folder{URL: origin.URL, Time: origin.Time, TimeSource: string(origin.TimeSource)})
	}
	oldest := slices.MinFunc(origins, func(a, b snapshot.Origin) int { return a.Time.Compare(b.Time) })
	return description, oldest.Time, nil
}

func (b *backup) read(ctx context.Context, ticket *Ticket, query recordreader.Query, emit func(recordreader.Batch) error) error {
	table, err := b.plannedTable(ctx, ticket)
	if err != nil {
		return err
	}
	ranges := splits.Split{Pieces: ticket.Pieces}.Ranges()
	replicas := make([]recordreader.Replica, len(table.Replicas))
	for i, replica := range table.Replicas {
		replicas[i].Ranges = ranges
		if replicas[i].SSTables, err = replica.SSTables(ctx, b.indexes); err != nil {
			return err
		}
	}
	return recordreader.Read(ctx, query, replicas, emit)
}
