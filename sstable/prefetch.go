package sstable

import (
	"context"
	"sync"

	"cassbridge/internal/panics"
)

// Large reads mean few SSTables, which the merge runs through in less than a round trip. They get more blocks.
const (
	fewBlocks, manyBlocks = 2, 4
	largeRead             = 64 << 10
)

// span is the part [start, end) of the uncompressed data.
type span struct{ start, end int64 }

// block is a run of chunks fetched in one read.
type block struct {
	chunks []chunk
	stored []byte
	err    error
	// reading ends when stored or err is set.
	reading sync.WaitGroup
}

func (b *block) resize(size, readSize int) {
	if cap(b.stored) < size {
		releaseBuffer(b.stored)
		room := size
		if size > readSize/2 { // Full reads differ a little in size, and all should fit the same buffers.
			room = max(size, readSize)
		}
		b.stored = takeBuffer(room)
	}
	b.stored = b.stored[:size]
}

// prefetcher reads the chunks that cover some spans, each once, and
// hands them over in order. The blocks that its consumer does not hold are filled side by side.
type prefetcher struct {
	cancel      context.CancelFunc
	ready, free chan *block
	blocks      []*block
}

// prefetch starts reading. Spans must be sorted by their start.
func prefetch(ctx context.Context, m *chunkMap, spans []span, readSize int) *prefetcher {
	ctx, cancel := context.WithCancel(ctx)
	blocks := fewBlocks
	if readSize >= largeRead {
		blocks = manyBlocks
	}
	p := &prefetcher{cancel: cancel, ready: make(chan *block, blocks+1), free: make(chan *block, blocks)}
	for range blocks {
		b := &block{}
		p.blocks = append(p.blocks, b)
		p.free <- b
	}
	go func() {
		defer close(p.ready)
		err := panics.Catch(func() error { return p.run(ctx, m, chunkRuns(spans, m.chunkSize), int64(readSize)) })
		if err != nil {
			p.ready <- &block{err: err}
		}
	}()
	return p
}

// chunkRuns turns spans of bytes into spans of chunk numbers, joined where they touch.
func chunkRuns(spans []span, chunkSize int64) []span {
	var runs []span
	for _, s := range spans {
		if s.start >= s.end {
			continue
		}
		run := span{s.start / chunkSize, (s.end-1)/chunkSize + 1}
		if n := len(runs); n > 0 && run.start <= runs[n-1].end {
			runs[n-1].end = max(runs[n-1].end, run.end)
		} else {
			runs = append(runs, run)
		}
	}
	return runs
}

func (p *prefetcher) run(ctx context.Context, m *chunkMap, runs []span, readSize int64) error {
	list := m.cache.reader(ctx, m.list)
	for _, run := range runs {
		for number := run.start; number < run.end; {
			var b *block
			select {
			case b = <-p.free:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			for b.chunks = b.chunks[:0]; number < run.end; number++ {
				c, err := m.locate(list, number)
				if err != nil {
					return err
				}
				if len(b.chunks) > 0 && c.end-b.chunks[0].start > readSize {
					break
				}
				b.chunks = append(b.chunks, c)
			}
			start, end := b.chunks[0].start, b.chunks[len(b.chunks)-1].end
			b.resize(int(end-start), int(readSize))
			b.reading.Go(func() {
				defer panics.Recover(&b.err)
				b.err = m.data.ReadAt(ctx, b.stored, start)
			})
			p.ready <- b
		}
	}
	return nil
}

// close stops the reading and waits for it.
func (p *prefetcher) close() {
	p.cancel()
	for b := range p.ready {
		b.reading.Wait()
	}
	for _, b := range p.blocks {
		if b.err == nil { // A read that was cancelled might yet write to its buffer.
			releaseBuffer(b.stored)
		}
	}
	p.blocks = nil
}
