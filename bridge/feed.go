package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"cassbridge/cql"
	"cassbridge/internal/filesystem"
	"cassbridge/recordreader"
	"cassbridge/solrout"
)

const (
	// feedWorkers make documents faster than hundreds of cores take them, and each has a batch open for every shard.
	feedWorkers = 4
	// feedCores plans as for so many, so that a checkpoint stands for little work.
	feedCores = 8
)

// FeedOptions say where a table's documents go.
type FeedOptions struct {
	Solr solrout.Options
	// State is the folder, on HDFS or disk, for checkpoints and reports. Empty means feed-KEYSPACE.TABLE.
	State string
	// DeadLetters is the file for them. Empty means one in State.
	DeadLetters string
	// Retry, unless empty, is a file of dead letters, whose rows alone are sent.
	Retry         string
	Resume, Prune bool
	Part          Part
	// DryRun, unless nil, takes the documents in Solr's place.
	DryRun   io.Writer
	Progress func(Progress)
}

// FeedResult is of the whole feed if it is Complete, and otherwise of this process's part.
type FeedResult struct {
	solrout.Tally
	// Complete is set once the index has been checked.
	Complete      bool `json:"complete"`
	ResumedSplits int  `json:"resumed_splits"`
	// Resent counts the documents that the first check found missing.
	Resent int `json:"resent"`
	// Uncommitted counts the documents that Solr holds and does not yet show to searches, because it ignores its clients' commits.
	Uncommitted int `json:"uncommitted"`
	// Extra counts the documents that the table lacks, and Pruned those of them that were to be deleted.
	Extra       int64  `json:"extra"`
	Pruned      int64  `json:"pruned"`
	ExtraFile   string `json:"extra_file,omitempty"`
	DeadLetters string `json:"dead_letters,omitempty"`
}

type feed struct {
	*Bridge
	FeedOptions
	request Request
	solr    *solrout.Solr
	layout  *solrout.Layout
	// selection is nil unless this is a retry.
	selection *solrout.Selection
	plan      feedPlan
	state     *feedState
}

// Feed sends a table to Solr, and checks that every document arrived.
func (b *Bridge) Feed(ctx context.Context, request Request, options FeedOptions) (_ *FeedResult, err error) {
	ctx = b.paced(ctx, "", request.Rates)
	f := &feed{Bridge: b, FeedOptions: options, request: request}
	if f.Part.Count == 0 {
		f.Part.Number, f.Part.Count = 1, 1
	}
	if f.solr, err = solrout.New(options.Solr); err != nil {
		return nil, err
	}
	defer f.solr.Close()
	if err := f.solr.Connect(ctx, f.Prune); err != nil {
		return nil, err
	}
	s, err := f.prepare(ctx)
	if err != nil {
		return nil, err
	} else if f.DryRun != nil {
		return f.print(ctx, s)
	} else if f.state, err = f.openState(ctx, s.table); err != nil {
		return nil, err
	}
	defer f.state.system.Close()
	if ended, err := f.agree(ctx, s, options.Part.Count > 0); ended != nil || err != nil {
		return ended, err
	}
	defer b.keep(ctx, f.plan.Handle)()
	result, err := f.run(ctx)
	if err == nil {
		return result, nil
	} else if finished, _ := f.state.finished(); len(finished) > 0 || options.Part.Count > 0 {
		return nil, fmt.Errorf("%w (%w)", err, ErrResumable)
	}
	b.ReleaseOrWarn(ctx, f.plan.Handle)
	return nil, errors.Join(err, f.state.Remove())
}

// ErrResumable marks the failure of a feed that has kept its snapshot.
var ErrResumable = errors.New("the same command with --resume goes on from there")

// prepare refuses what would fail later, before any snapshot.
func (f *feed) prepare(ctx context.Context) (*survey, error) {
	f.request.cores = f.Part.Count * feedCores
	s, err := f.survey(ctx, f.request)
	if err != nil {
		return nil, err
	} else if f.layout, err = f.solr.NewLayout(s.table, s.columns); err != nil {
		return nil, err
	}
	if s.columns = f.layout.Columns(); f.Retry == "" {
		return s, nil
	}
	system, name, err := filesystem.Open(ctx, f.Retry)
	if err != nil {
		return nil, err
	}
	defer system.Close()
	file, err := system.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if f.selection, err = f.layout.Select(file); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Retry, err)
	} else if f.selection.Len() == 0 {
		return nil, fmt.Errorf("%s has no dead letters", f.Retry)
	} else if s.ranges == nil {
		s.ranges = f.selection.Ranges()
	}
	return s, nil
}

// eachSplit runs work for some of the plan's splits, several at a time.
func (f *feed) eachSplit(ctx context.Context, numbers []int, work func(ctx context.Context, number int, ticket *Ticket) error) error {
	tickets, err := newTicketMaker(f.plan.Ticket)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(min(runtime.GOMAXPROCS(0), feedWorkers), 2)) // One waits for its last batches while another fills the queues.
	for _, number := range numbers {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return work(ctx, number, tickets.ticket(f.plan.Splits[number]))
		})
	}
	return group.Wait()
}

func (f *feed) splitsOf(part Part) (numbers []int) {
	for i := part.Number - 1; i < len(f.plan.Splits); i += part.Count {
		numbers = append(numbers, i)
	}
	return numbers
}

// documents reads a split. Progress may be nil.
func (f *feed) documents(ctx context.Context, ticket *Ticket, idsOnly bool, progress func(recordreader.Batch), use func(*solrout.Document) error) error {
	if idsOnly {
		ticket.Columns = cql.ColumnNames(f.layout.IDColumns())
	}
	builder := f.layout.NewBuilder(idsOnly, func(d *solrout.Document) error {
		if !f.selection.Has(d) {
			return nil
		}
		return use(d)
	})
	if err := f.Read(ctx, ticket, func(batch recordreader.Batch) error {
		if progress != nil {
			progress(batch)
		}
		return cmp.Or(context.Cause(ctx), builder.Add(batch.Rows))
	}); err != nil {
		return err
	}
	return builder.Flush()
}

func (f *feed) print(ctx context.Context, s *survey) (*FeedResult, error) {
	job, err := f.Bridge.plan(ctx, s)
	if err != nil {
		return nil, err
	}
	defer f.ReleaseOrWarn(ctx, job.Handle)
	defer f.keep(ctx, job.Handle)()
	f.plan.storedPlan = job.storedPlan("")
	tickets, err := f.plan.ownTickets(f.Part)
	if err != nil {
		return nil, err
	}
	result := &FeedResult{}
	for _, ticket := range tickets {
		if err := f.documents(ctx, ticket, false, nil, func(d *solrout.Document) (err error) {
			if result.Documents++; d.Fault == "" {
				_, err = f.DryRun.Write(append(d.JSON, '\n'))
			} else if result.Rejected++; result.Rejected <= shownRejects {
				f.log.Warn("bad document", "id", string(d.ID), "error", d.Fault)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// run sends this part's splits that are not finished, and ends the feed if no others are left.
func (f *feed) run(ctx context.Context) (*FeedResult, error) {
	finished, err := f.state.finished()
	if err != nil {
		return nil, err
	}
	own := f.splitsOf(f.Part)
	tracker := trackSplits(f.plan.tickets(f.Part), func(i int) bool { return finished[own[i]] }, f.Progress)
	left := slices.DeleteFunc(slices.Clone(own), func(number int) bool { return finished[number] })
	result := &FeedResult{ResumedSplits: len(own) - len(left)}
	var mu sync.Mutex
	if err := f.eachSplit(ctx, left, func(ctx context.Context, number int, ticket *Ticket) error {
		tally, err := f.sendSplit(ctx, number, ticket, tracker)
		mu.Lock()
		defer mu.Unlock()
		result.Add(tally)
		return err
	}); err != nil {
		return nil, err
	}
	return result, f.endIfLast(ctx, result)
}

func (f *feed) sendSplit(ctx context.Context, number int, ticket *Ticket, tracker *splitTracker) (solrout.Tally, error) {
	checkpoint := f.state.newCheckpoint()
	defer checkpoint.letters.discard()
	sending := f.solr.NewSending(ctx, f.layout, func(letter solrout.DeadLetter) error { return checkpoint.letters.add(letter) })
	sending.Mending = f.selection != nil
	onBatch, onEnd := tracker.follow(ticket)
	tally, err := sending.Close(f.documents(ctx, ticket, false, onBatch, sending.Add))
	if err != nil {
		return tally, err
	}
	onEnd()
	text, _ := json.Marshal(tally) // It is plain data.
	return tally, checkpoint.publish(number, text)
}
