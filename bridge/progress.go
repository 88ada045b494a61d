package bridge

import (
	"cmp"
	"sync"

	"cassbridge/recordreader"
)

// Progress is how far a job has come.
type Progress struct {
	Rows int64
	// Done runs from 0 to 1.
	Done float64
	// EmptyValues counts the zero-length values, of types such as int, that became null.
	EmptyValues int64
}

// tracker adds up the workers' progress.
type tracker struct {
	report func(Progress)

	mu    sync.Mutex
	total Progress
}

func (t *tracker) add(step Progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total = Progress{t.total.Rows + step.Rows, min(t.total.Done+step.Done, 1), t.total.EmptyValues + step.EmptyValues}
	if t.report != nil {
		t.report(t.total)
	}
}

// advance takes how much is done in all, where add takes a step.
func (t *tracker) advance(rows int64, done float64) {
	t.mu.Lock()
	t.total.Done = max(t.total.Done, done)
	t.mu.Unlock()
	t.add(Progress{Rows: rows})
}

// splitTracker follows a read by the tokens that its splits have passed.
type splitTracker struct {
	tracker
	// whole is their share of the ring.
	whole float64
}

// trackSplits reports at once those that an earlier run has finished.
func trackSplits(tickets []*Ticket, isFinished func(i int) bool, report func(Progress)) *splitTracker {
	t, finished := &splitTracker{tracker: tracker{report: report}}, 0.0
	for i, ticket := range tickets {
		if t.whole += ticket.shareUpTo(nil); isFinished(i) {
			finished += ticket.shareUpTo(nil)
		}
	}
	t.add(Progress{Done: finished / cmp.Or(t.whole, 1)})
	return t
}

// follow counts one split: each of its batches, and at its end the tokens past the last row.
func (t *splitTracker) follow(ticket *Ticket) (onBatch func(recordreader.Batch), onEnd func()) {
	done := 0.0
	reach := func(row *recordreader.Position, step Progress) {
		share := ticket.shareUpTo(row) / t.whole
		step.Done, done = share-done, share
		t.add(step)
	}
	return func(batch recordreader.Batch) {
		reach(batch.Last, Progress{Rows: batch.Rows.NumRows(), EmptyValues: batch.EmptyValues})
	}, func() { reach(nil, Progress{}) }
}
