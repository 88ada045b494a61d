package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"cassbridge/internal/filesystem"
	"cassbridge/internal/rendezvous"
	"cassbridge/sidecar"
	"cassbridge/solrout"
)

// resends is how often a document that Solr takes and does not keep is sent again.
const resends = 2

// endIfLast checks the index if every split is finished and no other process is at it. With Resume, it takes over from one that died.
func (f *feed) endIfLast(ctx context.Context, result *FeedResult) error {
	if finished, err := f.state.finished(); err != nil || len(finished) < len(f.plan.Splits) {
		return err
	}
	holder := f.state.EndHolder()
	if holder != rendezvous.Nobody && !f.FeedOptions.Resume {
		return nil
	}
	held, err := f.state.TakeEnd(holder)
	if err != nil && f.state.EndHolder() != holder || holder == "" {
		return nil
	} else if err != nil {
		return err
	}
	whole := FeedResult{ResumedSplits: result.ResumedSplits, Complete: true}
	if err = f.check(ctx, &whole); err == nil && f.Part.Job != "" {
		text, _ := json.Marshal(whole) // It is plain data.
		err = cmp.Or(f.state.system.RemoveAll(f.state.ended), filesystem.WriteFile(f.state.system, f.state.ended, string(text)))
	}
	if err != nil {
		f.state.GiveBackEnd(held)
		return err
	}
	*result = whole
	f.ReleaseOrWarn(ctx, f.plan.Handle)
	return f.state.Remove()
}

// checking is the end of a feed.
type checking struct {
	*feed
	result          *FeedResult
	letters, extras *jsonLines

	mu      sync.Mutex
	excused map[solrout.Mark]bool
}

func (f *feed) check(ctx context.Context, result *FeedResult) (err error) {
	report := func(kind string) *jsonLines {
		return &jsonLines{system: f.state.system, name: path.Join(f.state.folder, kind+strings.TrimPrefix(f.plan.Handle.Snapshot.Name, sidecar.JobPrefix)+".jsonl")}
	}
	c := &checking{feed: f, result: result, letters: report("dead-letters-"), extras: report("extra-"), excused: map[solrout.Mark]bool{}}
	if f.DeadLetters != "" {
		if err := checkNewFile(ctx, f.DeadLetters); err != nil {
			return err
		} else if c.letters.system, c.letters.name, err = filesystem.Open(ctx, f.DeadLetters); err != nil {
			return err
		}
		defer c.letters.system.Close()
	}
	defer c.letters.discard()
	defer c.extras.discard()
	for number := range f.plan.Splits {
		tally, err := f.state.readCheckpoint(number, c.reject)
		if result.Add(tally); err != nil {
			return err
		}
	}
	for round := 0; round <= resends; round++ {
		found, err := c.audit(ctx, round == 0)
		if err == nil {
			result.Uncommitted, err = c.excuseUncommitted(ctx, &found)
		}
		if err != nil {
			return err
		} else if len(found.Missing)+len(found.Shared) == 0 {
			break
		} else if round == 0 {
			result.Resent = len(found.Missing)
		}
		if err := c.mend(ctx, found, round == resends); err != nil {
			return err
		}
	}
	if result.Pruned > 0 {
		err = f.solr.Commit(ctx)
	}
	if err == nil {
		result.ExtraFile, err = c.extras.close()
	}
	if err == nil {
		result.DeadLetters, err = c.letters.close()
	}
	return err
}

func (c *checking) excuse(mark solrout.Mark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.excused[mark] = true
}

func (c *checking) reject(letter solrout.DeadLetter) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.excused[c.solr.MarkOf(letter)] = true
	return c.letters.add(letter)
}

// audit reads the ids from the snapshot again. That costs less than keeping them, and compares the index with the table itself.
func (c *checking) audit(ctx context.Context, first bool) (found solrout.Findings, err error) {
	audit, err := c.solr.NewAudit(ctx, c.plan.Baseline)
	if err != nil {
		return found, err
	}
	defer audit.Close()
	group, reading := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := c.solr.Commit(reading); err != nil {
			return err
		}
		return audit.ReadIndex(reading)
	})
	group.Go(func() error {
		return c.eachSplit(reading, c.splitsOf(Part{Number: 1, Count: 1}), func(ctx context.Context, _ int, ticket *Ticket) error {
			return c.documents(ctx, ticket, true, nil, audit.Expect)
		})
	})
	if err := group.Wait(); err != nil {
		return found, err
	}
	comparison := solrout.Comparison{Excused: c.excused, Prune: c.Prune}
	if first && c.selection == nil && strings.TrimSpace(c.request.Where) == "" { // Otherwise the table has rows that were not read.
		comparison.OnExtra = func(e solrout.Extra) error {
			if c.result.Extra++; c.Prune && !e.Recent {
				c.result.Pruned++
			}
			return c.extras.add(e)
		}
	}
	return audit.Compare(ctx, comparison)
}

// excuseUncommitted takes off the missing documents those that Solr holds and has yet to commit, and counts them.
func (c *checking) excuseUncommitted(ctx context.Context, found *solrout.Findings) (int, error) {
	if len(found.Missing) == 0 {
		return 0, nil
	}
	var held []solrout.Mark
	err := c.eachSplit(ctx, c.splitsOf(Part{Number: 1, Count: 1}), func(ctx context.Context, _ int, ticket *Ticket) error {
		lookup := c.solr.NewLookup(c.plan.Baseline, *found)
		if err := c.documents(ctx, ticket, true, nil, func(d *solrout.Document) error { return lookup.Add(ctx, d) }); err != nil {
			return err
		}
		marks, err := lookup.Finish(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		held = append(held, marks...)
		return err
	})
	found.Excuse(held)
	return len(held), err
}

func (c *checking) mend(ctx context.Context, found solrout.Findings, giveUp bool) error {
	return c.eachSplit(ctx, c.splitsOf(Part{Number: 1, Count: 1}), func(ctx context.Context, _ int, ticket *Ticket) error {
		sending := c.solr.NewSending(ctx, c.layout, c.reject)
		sending.Mending, sending.OnNewer = true, c.excuse
		tally, err := sending.Close(c.documents(ctx, ticket, false, nil, func(d *solrout.Document) error { return sending.Mend(d, found, giveUp) }))
		c.mu.Lock()
		defer c.mu.Unlock()
		c.result.Rejected += tally.Rejected
		return err
	})
}
