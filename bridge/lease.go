package bridge

import (
	"context"
	"sync"
	"time"

	"cassbridge/internal/panics"
)

// longestRenewal is the time between renewals where leases are long, or unknown.
const longestRenewal = time.Minute

// renew starts a snapshot's lease anew on each node, and says how soon to do so again.
// A node that fails is no error here: the reads that need it will tell.
func (b *Bridge) renew(ctx context.Context, handle Handle) time.Duration {
	again := longestRenewal
	var mu sync.Mutex
	onEach(handle.Nodes, func(node string) error {
		lease, err := b.sidecars.Renew(ctx, node, handle.Snapshot)
		mu.Lock()
		defer mu.Unlock()
		if lease > 0 {
			again = min(again, lease/4)
		}
		return err
	})
	return again
}

// keep renews a snapshot until stop is called.
func (b *Bridge) keep(ctx context.Context, handle Handle) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		defer panics.Log(b.log)
		for ctx.Err() == nil {
			select {
			case <-time.After(b.renew(ctx, handle)):
			case <-ctx.Done():
			}
		}
	}()
	return stop
}
