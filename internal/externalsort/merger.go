package externalsort

import (
	"context"
	"runtime"
)

// largeRecord is the size from which a record's buffers are not used again, here and by most callers.
const largeRecord = 512 << 10

// Merger gives a slice's records in order. It is for one goroutine.
type Merger struct {
	compare func(a, b []byte) int
	// heap has the source of the least record first. A source with no record yet sorts before all.
	heap []*source
	err  error
	// garbage counts the bytes of large records since the last collection, which is due at mostGarbage.
	garbage, mostGarbage int64
}

type source struct {
	// next returns nil at the end.
	next   func() ([]byte, error)
	key    uint64
	record []byte
}

func (s *Sorter) newMerger(ctx context.Context, slice Slice, runs []*run, buffers []*Buffer) *Merger {
	m := &Merger{compare: s.options.Compare, mostGarbage: s.options.Memory / 8}
	for _, r := range runs {
		m.heap = append(m.heap, &source{next: r.cursor(ctx, slice)})
	}
	for _, b := range buffers {
		m.heap = append(m.heap, &source{next: b.cursor(slice)})
	}
	return m
}

// Next advances. It returns false at the end or on failure; Err tells which.
func (m *Merger) Next() bool {
	for len(m.heap) > 0 && m.err == nil {
		top := m.heap[0]
		if len(top.record) >= largeRecord {
			m.dropLarge(top)
		}
		if top.record, m.err = top.next(); top.record != nil {
			top.key = Key(top.record)
		} else {
			m.heap[0], m.heap = m.heap[len(m.heap)-1], m.heap[:len(m.heap)-1]
		}
		if m.sink(); len(m.heap) > 0 && m.heap[0].record != nil {
			return m.err == nil
		}
	}
	return false
}

// dropLarge frees a record before the next is read. Large ones come faster than Go collects them in the background.
func (m *Merger) dropLarge(s *source) {
	m.garbage += int64(len(s.record))
	s.record = nil
	if m.garbage >= m.mostGarbage {
		m.garbage = 0
		runtime.GC()
	}
}

// Record is valid until the next call to Next.
func (m *Merger) Record() []byte { return m.heap[0].record }

// Err is why Next returned false, if that was not the end.
func (m *Merger) Err() error { return m.err }

func (m *Merger) less(a, b *source) bool {
	if a.key != b.key {
		return a.key < b.key
	}
	return b.record != nil && (a.record == nil || m.compare(a.record, b.record) < 0)
}

func (m *Merger) sink() {
	for at := 0; ; {
		child := 2*at + 1
		if child+1 < len(m.heap) && m.less(m.heap[child+1], m.heap[child]) {
			child++
		}
		if child >= len(m.heap) || !m.less(m.heap[child], m.heap[at]) {
			return
		}
		m.heap[at], m.heap[child], at = m.heap[child], m.heap[at], child
	}
}
