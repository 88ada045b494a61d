package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var errTransient = errors.New("transient")

var policy = Policy{
	Backoff:     Backoff{First: time.Second, Max: 4 * time.Second},
	Patience:    time.Minute,
	IsTransient: func(err error) bool { return errors.Is(err, errTransient) },
}

func TestPausesDoubleUpToTheirLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backoff := policy.Backoff
		for _, seconds := range []time.Duration{1, 2, 4, 4} {
			start := time.Now()
			if err := backoff.Wait(t.Context()); err != nil {
				t.Fatal(err)
			}
			least := seconds * time.Second
			if got := time.Since(start); got < least || got > least*3/2 {
				t.Errorf("paused for %v, want %v to half as much again", got, least)
			}
		}
	})
}

func TestDoStopsAtSuccessOrALastingError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, last := range []error{nil, errors.New("lasting")} {
			replies := []error{errTransient, errTransient, last}
			err := policy.Do(t.Context(), func() error {
				reply := replies[0]
				replies = replies[1:]
				return reply
			})
			if !errors.Is(err, last) {
				t.Errorf("got %v, want %v", err, last)
			}
		}
	})
}

func TestDoGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if err := policy.Do(t.Context(), func() error { return errTransient }); !errors.Is(err, errTransient) {
			t.Errorf("got %v, want the attempt's error", err)
		}
		if spent := time.Since(start); spent < policy.Patience {
			t.Errorf("gave up after only %v", spent)
		}
	})
}

func TestDoEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), policy.Backoff.First/2)
		defer cancel()
		if err := policy.Do(ctx, func() error { return errTransient }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
	})
}
