package recordreader

import (
	"sync/atomic"
)

// expiryCounter counts the rows that a read leaves out only because their TTLs have run out. It reconciles each
// dead row once more as if nothing expired, so live rows cost nothing. The nil counter counts nothing.
type expiryCounter struct {
	merger *merger
	total  *atomic.Int64
	// values is the row as it was before it expired.
	values [][]byte
	// staticRowExpired is set while the current partition has shown nothing but static cells that have expired.
	staticRowExpired bool
}

func newExpiryCounter(m *merger, total *atomic.Int64) *expiryCounter {
	if total == nil {
		return nil
	}
	return &expiryCounter{merger: m, total: total, values: make([][]byte, len(m.values))}
}

// noteDeadStatic looks at the static row of the current partition, which has no live cell.
func (c *expiryCounter) noteDeadStatic(deletedAt int64) error {
	if c == nil {
		return nil
	}
	clear(c.values)
	for _, column := range c.merger.key {
		c.values[column.output] = c.merger.values[column.output]
	}
	expired, err := c.merger.static.reconcileWithoutExpiry(deletedAt, c.values)
	c.staticRowExpired = expired && c.matchesFilter()
	return err
}

// noteDeadRow looks at the current row, which does not exist.
func (c *expiryCounter) noteDeadRow(deletedAt int64, clustering [][]byte) error {
	if c == nil {
		return nil
	}
	copy(c.values, c.merger.values)
	expired, err := c.merger.regular.reconcileWithoutExpiry(deletedAt, c.values)
	if !expired {
		return err
	}
	c.staticRowExpired = false
	for _, column := range c.merger.clustering {
		c.values[column.output] = clustering[column.Index]
	}
	if c.matchesFilter() {
		c.total.Add(1)
	}
	return nil
}

// endPartition counts expired static cells as a row if the partition has no other, as a read would have given them.
func (c *expiryCounter) endPartition(hasRows bool) {
	if c == nil {
		return
	}
	if c.staticRowExpired && !hasRows {
		c.total.Add(1)
	}
	c.staticRowExpired = false
}

func (c *expiryCounter) matchesFilter() bool {
	m := c.merger
	if m.filter == nil {
		return true
	}
	for i, place := range m.filtered {
		m.filterValues[i] = c.values[place]
	}
	return m.filter.Matches(m.inPartition[0].Token, m.filterValues)
}

// reconcileWithoutExpiry is reconcile at a time before any TTL has run out.
func (r *reconciler) reconcileWithoutExpiry(deletedAt int64, values [][]byte) (exists bool, err error) {
	now := r.now
	r.now = 0
	exists, err = r.reconcile(deletedAt, values)
	r.now = now
	return exists, err
}
