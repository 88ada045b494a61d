package bridge

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"cassbridge/cql"
	"cassbridge/hdfsout"
	"cassbridge/internal/filesystem"
	"cassbridge/internal/manifest"
	"cassbridge/recordreader"
	"cassbridge/splits"
)

// bytesPerWorker keeps a small table on a large machine from becoming many tiny files.
const bytesPerWorker = 32 << 20

// DumpOptions say where and how a dump is written.
type DumpOptions struct {
	// Destination is an hdfs:// URL or a local path.
	Destination string
	Output      hdfsout.Options
	// Progress, if set, is called once the job is planned and after each batch, never concurrently.
	Progress func(Progress)
}

// DumpResult describes a finished dump.
type DumpResult struct {
	*manifest.Manifest
	Destination string
	EmptyValues int64
}

// Dump writes a table as files, using every core. Whatever happens it leaves
// no snapshot, and unless it succeeds no destination.
func (b *Bridge) Dump(ctx context.Context, request Request, options DumpOptions) (_ *DumpResult, err error) {
	s, err := b.survey(ctx, request)
	if err != nil {
		return nil, err
	}
	system, destination, err := filesystem.Open(ctx, options.Destination)
	if err != nil {
		return nil, err
	}
	defer system.Close()
	dump, err := hdfsout.Begin(system, destination, hdfsout.Rows{Columns: s.columns, Arrow: request.Arrow}, options.Output)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err == nil {
			return
		}
		if err := dump.Abort(); err != nil {
			b.log.Warn("cannot remove the unfinished files", "error", err)
		}
	}()
	job, err := b.plan(ctx, s)
	if err != nil {
		return nil, err
	}
	defer b.ReleaseOrWarn(ctx, job.Handle)
	tracker := &tracker{report: options.Progress}
	tracker.add(Progress{})
	if err := b.writeSplits(ctx, job, dump, tracker); err != nil {
		return nil, err
	} else if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	written, err := dump.Commit(ctx, manifest.Source{
		Schema: s.table.Schema, Columns: cql.ColumnNames(s.columns), Consistency: string(request.Consistency), SnapshotTime: s.clock,
	})
	if err != nil {
		return nil, err
	}
	return &DumpResult{written, system.URL(destination), tracker.total.EmptyValues}, nil
}

// writeSplits gives each core a writer of its own, so that rows go from
// SSTable to file without changing hands.
func (b *Bridge) writeSplits(ctx context.Context, job *Job, dump *hdfsout.Dump, tracker *tracker) error {
	waiting := make(chan splits.Split, len(job.Splits))
	for _, split := range job.Splits {
		waiting <- split
	}
	close(waiting)
	group, ctx := errgroup.WithContext(ctx)
	for range min(int64(runtime.GOMAXPROCS(0)), 1+job.Bytes()/bytesPerWorker) {
		group.Go(func() error {
			writer, err := dump.NewWriter()
			if err != nil {
				return err
			}
			defer writer.Discard()
			for split := range waiting {
				ticket, done := job.Ticket(split), 0.0
				if err := b.Read(ctx, ticket, func(batch recordreader.Batch) error {
					share := ticket.shareUpTo(batch.LastToken)
					tracker.add(Progress{batch.Rows.NumRows(), share - done, batch.EmptyValues})
					if done = share; ctx.Err() != nil {
						return context.Cause(ctx)
					}
					return writer.Write(batch.Rows)
				}); err != nil {
					return err
				}
				tracker.add(Progress{Done: ticket.shareUpTo(cql.MaxToken) - done})
			}
			return writer.Close()
		})
	}
	return group.Wait()
}
