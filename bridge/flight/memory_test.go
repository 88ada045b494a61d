package flight

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestACallWaitsForMemoryOnlyWhileStreamsMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newServeMemory(MinMemory)
		holder, endHolder := context.WithCancel(t.Context())
		_, err := m.claim(holder, m.openReads, m.openReads.total)
		mustSucceed(t, err)

		if _, err := m.claim(t.Context(), m.openReads, openReadBytes); !errors.Is(err, errNoMemory) {
			t.Errorf("behind stalled streams: %v", err)
		}

		go func() {
			for range 20 {
				time.Sleep(standstillPatience / 3)
				m.batches.Add(1)
			}
			endHolder()
		}()
		_, err = m.claim(t.Context(), m.openReads, m.openReads.total)
		mustSucceed(t, err)
	})
}

func TestCallsPastTheLimitAreRefusedUntilOthersEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newServeMemory(MinMemory)
		calls, endCalls := context.WithCancel(t.Context())
		for range MinMemory / 8 / callBytes {
			mustSucceed(t, m.admit(calls, callBytes))
		}
		if err := m.admit(t.Context(), callBytes); !errors.Is(err, errNoMemory) {
			t.Errorf("one call too many: %v", err)
		}
		endCalls()
		synctest.Wait()
		mustSucceed(t, m.admit(t.Context(), callBytes))
	})
}
