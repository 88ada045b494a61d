package bridge

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"cassbridge/hdfsout"
	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
	"cassbridge/recordreader"
)

// bytesPerWorker keeps a small table on a large machine from becoming many tiny files.
const bytesPerWorker = 32 << 20

// DumpOptions say where and how a dump is written.
type DumpOptions struct {
	// Destination is an hdfs:// URL or a local path.
	Destination string
	Output      hdfsout.Options
	Part        Part
	// Resume goes on with an unfinished dump if there is one, and keeps this one's work if it fails.
	Resume bool
	// Progress, if set, is called once the job is planned and after each batch, never concurrently.
	Progress func(Progress)
}

// DumpResult describes a finished dump, or this process's part of one.
type DumpResult struct {
	*manifest.Manifest
	Destination string
	EmptyValues int64
	// Complete is false while other parts are missing.
	Complete bool
	// ResumedSplits counts those that an earlier run had finished.
	ResumedSplits int
}

// Dump writes a table as files, using every core. Unless it succeeds it leaves no
// destination, and unless it is a part or is to be resumed, no snapshot.
func (b *Bridge) Dump(ctx context.Context, request Request, options DumpOptions) (_ *DumpResult, err error) {
	request = request.forDump(options.Output)
	ctx = b.paced(ctx, "", request.Rates)
	if options.Part.Count > 0 {
		return b.dumpPart(ctx, request, options)
	}
	system, destination, err := filesystem.Open(ctx, options.Destination)
	if err != nil {
		return nil, err
	}
	defer system.Close()
	var dump *hdfsout.Dump
	var plan storedPlan
	if options.Resume {
		dump, plan, err = b.resumeDump(ctx, system, destination, request, options)
	}
	if dump == nil && err == nil {
		dump, plan, err = b.beginDump(ctx, system, destination, request, options)
	}
	if err != nil {
		return nil, err
	}
	defer b.keep(ctx, plan.Handle)()
	result := &DumpResult{Destination: system.URL(destination), Complete: true, ResumedSplits: len(dump.Finished)}
	workers := int(min(int64(runtime.GOMAXPROCS(0)), 1+plan.Bytes/bytesPerWorker))
	source, err := b.sourceOf(ctx, &plan.Ticket, request)
	if err == nil {
		result.Manifest, result.EmptyValues, err = b.writeDump(ctx, dump, plan, Part{Number: 1, Count: 1}, workers, source, options.Progress)
	}
	if err != nil && dump.IsTakenOver() {
		b.abort(dump)
		return nil, fmt.Errorf("another run has resumed this dump: %w", err)
	} else if err != nil && options.Resume && dump.Suspend() {
		return nil, err
	}
	if b.ReleaseOrWarn(ctx, plan.Handle); err != nil {
		b.abort(dump)
		return nil, err
	}
	return result, nil
}

func (b *Bridge) beginDump(ctx context.Context, system filesystem.FS, destination string, request Request, options DumpOptions) (
	dump *hdfsout.Dump, plan storedPlan, err error,
) {
	s, err := b.survey(ctx, request)
	if err != nil {
		return nil, plan, err
	}
	if dump, err = hdfsout.Begin(system, destination, hdfsout.Rows{Columns: s.columns, Arrow: request.Arrow}, options.Output); err != nil {
		return nil, plan, err
	}
	job, err := b.plan(ctx, s)
	if err == nil {
		plan = job.storedPlan(settingsOf(request, options))
		if err = dump.SavePlan(plan); err != nil {
			b.ReleaseOrWarn(ctx, job.Handle)
		}
	}
	if err != nil {
		b.abort(dump)
	}
	return dump, plan, err
}

// resumeDump returns no dump if there is none to go on with.
func (b *Bridge) resumeDump(ctx context.Context, system filesystem.FS, destination string, request Request, options DumpOptions) (
	dump *hdfsout.Dump, plan storedPlan, err error,
) {
	unfinished, err := hdfsout.FindUnfinished(system, destination)
	if unfinished == nil {
		return nil, plan, err
	}
	if plan, err = parseStoredPlan(unfinished.Plan, settingsOf(request, options)); err != nil {
		return nil, plan, fmt.Errorf("the unfinished dump %s: %w", unfinished.URL(), err)
	}
	if b.isGone(ctx, plan) {
		b.log.Warn("the snapshot of the unfinished dump is gone, so the dump begins anew", "job", plan.Handle.Snapshot.Name)
		b.ReleaseOrWarn(ctx, plan.Handle)
		return nil, plan, unfinished.Remove()
	}
	rows, err := plan.rows()
	if err == nil {
		dump, err = unfinished.Resume(rows, options.Output)
	}
	return dump, plan, err
}

// sourceOf says where the rows of a job come from.
func (b *Bridge) sourceOf(ctx context.Context, ticket *Ticket, request Request) (source manifest.Source, err error) {
	source = manifest.Source{Schema: ticket.Schema, Columns: ticket.Columns, Where: request.Where}
	if b.backup != nil {
		source.Backup, source.SnapshotTime, err = b.backup.describe(ctx, ticket)
		return source, err
	}
	source.Consistency = string(request.Consistency)
	source.SnapshotTime = ticket.Clock
	return source, nil
}

func (b *Bridge) abort(dump *hdfsout.Dump) {
	if err := dump.Abort(); err != nil {
		b.log.Warn("cannot remove the unfinished files", "error", err)
	}
}

// writeDump commits the dump with the rows of the part's splits that it has not finished.
func (b *Bridge) writeDump(ctx context.Context, dump *hdfsout.Dump, plan storedPlan, part Part, workers int, source manifest.Source, report func(Progress)) (
	written *manifest.Manifest, emptyValues int64, err error,
) {
	tickets, err := plan.ownTickets(part)
	if err != nil {
		return nil, 0, err
	}
	tracker := trackSplits(tickets, func(i int) bool { return dump.Finished[i] }, report)
	waiting := make(chan int, len(tickets))
	for i := range tickets {
		if !dump.Finished[i] {
			waiting <- i
		}
	}
	close(waiting)
	var expired *atomic.Int64
	if source.Backup != nil && len(dump.Finished) == 0 { // Checkpoints do not keep the count.
		expired = new(atomic.Int64)
	}
	group, working := errgroup.WithContext(ctx)
	for range workers { // Each has a writer of its own, so that rows go from SSTable to file without changing hands.
		group.Go(func() error {
			writer, err := dump.NewWriter()
			if err != nil {
				return err
			}
			defer writer.Discard()
			for i := range waiting {
				if err := b.writeSplit(working, tickets[i], writer, tracker, expired); err != nil {
					return err
				} else if err := writer.EndSplit(i); err != nil {
					return err
				}
			}
			return writer.Close()
		})
	}
	if err = cmp.Or(group.Wait(), context.Cause(ctx)); err == nil {
		if expired != nil {
			source.Backup.ExpiredRows = new(expired.Load())
		}
		written, err = dump.Commit(ctx, source)
	}
	return written, tracker.total.EmptyValues, err
}

func (b *Bridge) writeSplit(ctx context.Context, ticket *Ticket, writer hdfsout.Writer, tracker *splitTracker, expired *atomic.Int64) error {
	query, err := ticket.query()
	if err != nil {
		return err
	}
	query.Expired = expired
	onBatch, onEnd := tracker.follow(ticket)
	defer onEnd()
	return b.read(ctx, ticket, query, func(batch recordreader.Batch) error {
		if onBatch(batch); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return writer.Write(batch.Rows)
	})
}
