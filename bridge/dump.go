package bridge

import (
	"cmp"
	"context"
	"runtime"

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
}

// Dump writes a table as files, using every core. Whatever happens it leaves
// no snapshot, and unless it succeeds no destination. A part leaves the snapshot to the others.
func (b *Bridge) Dump(ctx context.Context, request Request, options DumpOptions) (*DumpResult, error) {
	if options.Part.Count > 0 {
		return b.dumpPart(ctx, request, options)
	}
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
	job, err := b.plan(ctx, s)
	if err != nil {
		b.abort(dump)
		return nil, err
	}
	defer b.ReleaseOrWarn(ctx, job.Handle)
	defer b.keep(ctx, job.Handle)()
	tickets := make([]*Ticket, len(job.Splits))
	for i, split := range job.Splits {
		tickets[i] = job.Ticket(split)
	}
	result := &DumpResult{Destination: system.URL(destination), Complete: true}
	workers := int(min(int64(runtime.GOMAXPROCS(0)), 1+job.Bytes()/bytesPerWorker))
	if result.Manifest, result.EmptyValues, err = b.writeDump(ctx, dump, tickets, workers, tickets[0].source(request), options.Progress); err != nil {
		return nil, err
	}
	return result, nil
}

func (t *Ticket) source(request Request) manifest.Source {
	return manifest.Source{Schema: t.Schema, Columns: t.Columns, Where: request.Where, Consistency: string(request.Consistency), SnapshotTime: t.Clock}
}

func (b *Bridge) abort(dump *hdfsout.Dump) {
	if err := dump.Abort(); err != nil {
		b.log.Warn("cannot remove the unfinished files", "error", err)
	}
}

// writeDump commits the dump with the tickets' rows, or aborts it.
func (b *Bridge) writeDump(ctx context.Context, dump *hdfsout.Dump, tickets []*Ticket, workers int, source manifest.Source, report func(Progress)) (
	written *manifest.Manifest, emptyValues int64, err error,
) {
	tracker := &tracker{report: report}
	tracker.add(Progress{})
	if err = cmp.Or(b.writeSplits(ctx, tickets, workers, dump, tracker), context.Cause(ctx)); err == nil {
		written, err = dump.Commit(ctx, source)
	}
	if err != nil {
		b.abort(dump)
	}
	return written, tracker.total.EmptyValues, err
}

// writeSplits gives each worker a writer of its own, so that rows go from
// SSTable to file without changing hands.
func (b *Bridge) writeSplits(ctx context.Context, tickets []*Ticket, workers int, dump *hdfsout.Dump, tracker *tracker) error {
	waiting, whole := make(chan *Ticket, len(tickets)), 0.0
	for _, ticket := range tickets {
		waiting <- ticket
		whole += ticket.shareUpTo(nil)
	}
	close(waiting)
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			writer, err := dump.NewWriter()
			if err != nil {
				return err
			}
			defer writer.Discard()
			for ticket := range waiting {
				done := 0.0
				if err := b.Read(ctx, ticket, func(batch recordreader.Batch) error {
					share := ticket.shareUpTo(batch.Last) / whole
					tracker.add(Progress{batch.Rows.NumRows(), share - done, batch.EmptyValues})
					if done = share; ctx.Err() != nil {
						return context.Cause(ctx)
					}
					return writer.Write(batch.Rows)
				}); err != nil {
					return err
				}
				tracker.add(Progress{Done: ticket.shareUpTo(nil)/whole - done})
			}
			return writer.Close()
		})
	}
	return group.Wait()
}
