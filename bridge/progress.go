package bridge

import "sync"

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
