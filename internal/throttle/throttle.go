// Package throttle holds a flow to so many units, such as bytes, a second.
package throttle

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// Rate is shared by any number of goroutines. Nil is no limit.
type Rate struct{ limiter *rate.Limiter }

// New returns nil for zero.
func New(perSecond int64) *Rate {
	if perSecond <= 0 {
		return nil
	}
	// The burst makes up for sleeps that last too long, and for pauses in the flow.
	return &Rate{rate.NewLimiter(rate.Limit(perSecond), int(max(perSecond/10, 1)))}
}

// Wait returns when n more units may pass.
func (r *Rate) Wait(ctx context.Context, n int) error {
	if r == nil {
		return nil
	}
	now, delay := time.Now(), time.Duration(0)
	for ; n > 0; n -= r.limiter.Burst() {
		delay = r.limiter.ReserveN(now, min(n, r.limiter.Burst())).DelayFrom(now)
	}
	return Sleep(ctx, delay)
}

// Backlog is how long the units that are waiting will take.
func (r *Rate) Backlog() time.Duration {
	if r == nil {
		return 0
	}
	return time.Duration(max(-r.limiter.Tokens(), 0) / float64(r.limiter.Limit()) * float64(time.Second))
}

// Sleep ends early, with an error, if ctx does.
func Sleep(ctx context.Context, length time.Duration) error {
	if length <= 0 {
		return nil
	}
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
