package flight

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"cassbridge/bridge"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"
)

const (
	// maxRequestBytes is far above a ticket of a table with thousands of columns.
	maxRequestBytes = 16 << 20
	// requestCopies is how many times its size a request takes on its way through protobuf and JSON.
	requestCopies = 4
	// callBytes is what any call takes, with its goroutines and a request of up to smallMessageBytes.
	callBytes         = 64 << 10
	smallMessageBytes = 16 << 10
	// openReadBytes is what a read keeps while its client has stalled: a batch, and its copies on their way out.
	openReadBytes = 4 << 20
	// standstillPatience is how long a call waits for memory while no stream of the bridge moves.
	standstillPatience = time.Minute
)

// errNoMemory marks a call that does not fit in the bridge's memory.
var errNoMemory = errors.New("the bridge has too little memory")

// serveMemory divides a bridge's memory by what it is used for. A call takes its part before it allocates.
//
// The budgets are apart so that calls cannot wait for each other in a circle. A call takes from messages before
// unpacked and openReads. It may wait for those while it has a share of streams, but then gives that up like
// a stream whose client has stalled.
type serveMemory struct {
	// streams is for the work of reads, uploads and large plans.
	streams *budget
	// messages is for what clients have sent, and unpacked for their compressed batches once those are unpacked.
	messages, unpacked *budget
	// openReads is for the reads that have begun, whether they run or have stalled.
	openReads *budget
	// calls is for what cannot be made to wait: the calls themselves, and what their clients send ahead.
	calls *semaphore.Weighted
	// window is how much a client may send ahead on one call.
	window int64

	// batches counts those sent and received, which shows whether streams move.
	batches atomic.Int64
}

func newServeMemory(total int64) *serveMemory {
	total = max(total, MinMemory)
	return &serveMemory{
		streams:   newBudget(max(total/4*3-bridge.IndexCacheBytes-32<<20, readBytes)),
		messages:  newBudget(total / 4),
		unpacked:  newBudget(total / 8),
		openReads: newBudget(total / 4),
		calls:     semaphore.NewWeighted(total / 8),
		window:    min(max(total/4096, 64<<10), 1<<20),
	}
}

// maxRequest is the size of the largest message that is no part of an upload.
func (m *serveMemory) maxRequest() int64 { return m.messages.total / requestCopies }

// maxTicket leaves room for the position that a client appends to resume a stream.
func (m *serveMemory) maxTicket() int64 { return min(m.maxRequest(), maxRequestBytes) - 256<<10 }

// admit takes bytes until the call ends, or refuses it at once.
func (m *serveMemory) admit(call context.Context, bytes int64) error {
	if !m.calls.TryAcquire(bytes) {
		return fmt.Errorf("%w for more calls at once", errNoMemory)
	}
	context.AfterFunc(call, func() { m.calls.Release(bytes) })
	return nil
}

// claim waits for bytes of a budget, which are given back by release or when the call ends.
// It gives up if no stream moves, since the memory is then held for clients that may be waiting for this call.
func (m *serveMemory) claim(call context.Context, from *budget, bytes int64) (release func(), err error) {
	for {
		batchesBefore := m.batches.Load()
		claimed := from.share(bridge.CallerOf(call).Job, bytes)
		waiting, cancel := context.WithTimeout(call, standstillPatience)
		err := claimed.take(waiting)
		cancel()
		if err == nil {
			stop := context.AfterFunc(call, claimed.giveBack)
			return func() {
				stop()
				claimed.giveBack()
			}, nil
		}
		claimed.giveBack()
		if call.Err() != nil {
			return nil, context.Cause(call)
		}
		if m.batches.Load() == batchesBefore {
			return nil, fmt.Errorf("%w: it is held for streams whose clients have stalled for %s; open fewer at once", errNoMemory, standstillPatience)
		}
	}
}

// checkFits refuses something that could never be granted. The advice says how to make it smaller.
func checkFits(what string, bytes, limit int64, advice string) error {
	if bytes <= limit {
		return nil
	}
	return fmt.Errorf("%w: %s takes %s, and the limit is %s; %s, or give the bridge more memory",
		errNoMemory, what, humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(limit)), advice)
}

// parsedBytes estimates the memory of a filter or a command once it is parsed. That goes by the values in its lists.
func parsedBytes(text []byte) int64 {
	const bytesPerValue = 72
	return 2*int64(len(text)) + bytesPerValue*int64(bytes.Count(text, []byte(",")))
}
