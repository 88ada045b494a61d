package bridge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"cassbridge/bridge/run"
	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/hdfsin"
	"cassbridge/recordwriter"
	"cassbridge/sidecar"
)

// LoadEvents tell of a load as it goes. Either may be nil.
type LoadEvents struct {
	// Progress is never called concurrently.
	Progress func(run.Progress)
	// Importing is called just before the first import, from when on the job can be resumed.
	Importing func(job string)
}

// LoadSummary is what a load did with its input.
type LoadSummary struct {
	Rows       int64 `json:"rows"`
	Rejected   int64 `json:"rejected"`
	Duplicates int64 `json:"duplicates"`
	// Bytes and Files are the input's.
	Bytes       int64  `json:"bytes"`
	Files       int    `json:"files"`
	SSTables    int    `json:"sstables"`
	RejectsFile string `json:"rejects_file,omitempty"`
}

// load is one job, up to its commit.
type load struct {
	*Bridge
	request LoadRequest
	events  LoadEvents
	target  *target
	upload  sidecar.Upload
	summary LoadSummary
	// restored is nil unless the input has dumps whose write times are restored.
	restored *restoredDump

	mu sync.Mutex
	// down are the nodes that get no more files, and missed those of them that should have.
	down, missed failures
	// files counts those that each node was sent.
	files map[string]int
}

func (b *Bridge) newLoad(request LoadRequest) *load {
	return &load{Bridge: b, request: request, down: failures{}, missed: failures{}, files: map[string]int{}}
}

// Load writes files into a table. Every replica gets all its SSTables before any
// imports, so an error leaves the table as it was unless it says otherwise.
func (b *Bridge) Load(ctx context.Context, request LoadRequest, events LoadEvents) (*LoadResult, error) {
	l := b.newLoad(request)
	l.events, ctx = events, b.paced(ctx, "", request.target.Rates)
	options, err := l.prepare(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.stage(ctx, options); err != nil {
		l.discard(ctx, l.upload.ID, slices.Collect(maps.Keys(l.files)))
		return nil, err
	}
	c := l.commit()
	if request.DryRun || len(l.files)+len(l.missed) == 0 {
		return c.result(l.target), nil
	}
	result, err := b.beginImport(ctx, c, events)
	if errors.Is(err, errNothingImported) {
		b.discard(ctx, c.Job, c.nodes())
	}
	return result, err
}

// prepare learns all that it takes to write the files, and refuses what would fail later.
func (l *load) prepare(ctx context.Context) (options recordwriter.Options, err error) {
	conn, err := l.connect(ctx)
	if err != nil {
		return options, err
	}
	defer conn.Close()
	if options, err = l.resolveTarget(ctx, conn); err != nil {
		return options, err
	}
	t := l.target
	// Cassandra's clock comes in milliseconds. Two loads that began in the same one would tie, and their collections would merge.
	t.clock = t.clock.Add(rand.N(time.Millisecond).Truncate(time.Microsecond))
	options.Clock = t.clock
	if err := t.refuseBypass(options.Allow); err != nil {
		return options, err
	}
	if !l.request.DryRun {
		if l.down, err = l.poll(ctx, t, true); err != nil {
			return options, fmt.Errorf("cannot load %s: %w", t.table, err)
		} else if err := t.checkLevel(l.down); err != nil {
			return options, err
		}
	}
	options.LateExpiry = l.allTakeLateExpiry(ctx, conn)
	return options, nil
}

// resolveTarget finds the table, and gives the options that follow from it and the request.
func (l *load) resolveTarget(ctx context.Context, conn *cluster.Conn) (options recordwriter.Options, err error) {
	r := l.request
	t, err := surveyTarget(ctx, conn, r.target)
	if err != nil {
		return options, err
	}
	l.members.note(t.ring)
	id := sealedLoadID(uuid.New(), clientOf(ctx).role, t.table.String())
	l.target, l.upload = t, sidecar.Upload{ID: id, Keyspace: t.table.Schema.Keyspace, Table: t.table.Schema.Name}
	if err := authorize(ctx, cluster.Write, l.upload.Keyspace, l.upload.Table); err != nil {
		return options, err
	}
	options = recordwriter.Options{
		Table: t.table, Storage: t.storage, Clock: t.clock, TTL: r.ttl, Timestamp: r.timestamp,
		SkipNulls: r.skipNulls, ReplacePartitions: r.ReplacePartitions, TempDir: r.TempDir, CheckOnly: r.DryRun,
		Allow: r.target.Allow,
	}
	if r.timestamp.Now && slices.Contains(cql.ColumnNames(t.table.Columns), "now") {
		return options, invalid(fmt.Errorf(`%s has a column named now; as the timestamp, write "now" in double quotes for that column, or give a time`, t.table))
	}
	options.Memory, options.Workers = divideMemory(r.MemoryBytes, len(t.replicas))
	l.request.input.Memory = inputMemory(r.MemoryBytes, options)
	for _, setting := range []*recordwriter.Setting{&options.TTL, &options.Timestamp} {
		if setting.Column != "" {
			setting.Column = hdfsin.ColumnName(t.table, setting.Column)
			l.request.input.Extra = append(l.request.input.Extra, setting.Column)
		}
	}
	return options, nil
}

func (l *load) allTakeLateExpiry(ctx context.Context, conn *cluster.Conn) bool {
	if takes, _ := conn.TakesLateExpiry(ctx); !takes {
		return false
	}
	up := slices.DeleteFunc(slices.Clone(l.target.replicas), func(node string) bool { return l.down[node] != "" })
	return len(onEach(up, func(node string) error {
		peer, err := conn.Peer(ctx, node)
		if err != nil {
			return err
		}
		defer peer.Close()
		if takes, err := peer.TakesLateExpiry(ctx); !takes {
			return errors.Join(errors.ErrUnsupported, err)
		}
		return nil
	})) == 0
}

// stage reads all input, and then writes and uploads the SSTables. Each is half of the progress.
func (l *load) stage(ctx context.Context, options recordwriter.Options) error {
	if err := options.Check(); err != nil {
		return err
	}
	rejects, err := l.newRejects(ctx)
	if err != nil {
		return err
	}
	defer rejects.discard()
	source, err := hdfsin.Open(ctx, l.request.Sources, l.target.table, l.request.input)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := l.checkDumps(ctx, source, &options); err != nil {
		return err
	}
	if l.request.missingIsNull {
		options.NullIfMissing = source.Columns()
	}
	writer, err := recordwriter.New(options)
	if err != nil {
		return err
	}
	defer writer.Close()
	source.MakeRoom = writer.YieldMemory

	tracker, readShare := &run.Tracker{Report: l.events.Progress}, 0.5
	if l.request.DryRun {
		readShare = 1
	}
	err = source.Read(ctx, options.Workers, func(worker int, batch *hdfsin.Batch) error {
		tracker.Advance(batch.Rows.NumRows(), readShare*source.Done())
		if err := l.refuseRejects(batch); err != nil {
			return err
		}
		return addBatch(writer.Inputs[worker], batch, rejects)
	})
	if err = rejects.close(err); err != nil {
		return err
	}
	l.summary = LoadSummary{Rejected: rejects.count, Bytes: source.Bytes, Files: source.Files(), RejectsFile: rejects.written}
	if l.summary.Rows, err = writer.Rows(); err != nil || l.request.DryRun {
		return err
	}
	l.summary.Duplicates, err = writer.Write(ctx, l.target.placed, recordwriter.Output{
		Deliver: l.deliver, Progress: func(share float64) { tracker.Add(run.Progress{Done: share * (1 - readShare)}) },
	})
	return err
}

func addBatch(input *recordwriter.Input, batch *hdfsin.Batch, rejects *rejects) error {
	rows := recordwriter.Batch{Rows: batch.Rows, Spelling: batch.Spelling, Sequence: batch.Sequence, Dumped: batch.Dumped}
	for _, fault := range batch.Faults {
		rows.Faults = append(rows.Faults, recordwriter.Fault{Row: fault.Row, Field: fault.Field, Reason: fault.Reason})
	}
	return input.Add(rows, func(f recordwriter.Fault) error { return rejects.add(batch.Reject(f.Row, f.Field, f.Reason)) })
}

func (l *load) commit() *commit {
	t := l.target
	return &commit{
		FormatVersion: commitVersion, Job: l.upload.ID, Schema: t.table.Schema, ReplicaHash: t.replicaHash(), HostIDs: t.hostIDs(),
		Clock: t.clock, Consistency: t.request.Consistency, Datacenter: t.datacenter, Allow: t.request.Allow, Restored: l.restored,
		Files: l.files, Missed: l.missed, Summary: l.summary, everyReplica: t.request.everyReplica,
	}
}
