package run

import "sync"

// Progress is how far a job has come.
type Progress struct {
	Rows int64
	// Done runs from 0 to 1.
	Done float64
}

// Tracker adds up the progress of several goroutines.
type Tracker struct {
	// Report, if set, is told each new total, never concurrently.
	Report func(Progress)

	mu    sync.Mutex
	total Progress
}

// Add takes a step.
func (t *Tracker) Add(step Progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total.Rows += step.Rows
	t.total.Done = min(t.total.Done+step.Done, 1)
	if t.Report != nil {
		t.Report(t.total)
	}
}

// Advance takes more rows, and how much is done in all.
func (t *Tracker) Advance(rows int64, done float64) {
	t.mu.Lock()
	t.total.Done = max(t.total.Done, done)
	t.mu.Unlock()
	t.Add(Progress{Rows: rows})
}
