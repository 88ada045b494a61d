package sstable

import (
	"math/bits"
	"sync"
)

// bufferPools pass read buffers from one scan to the next, by the bit length of their size. A new
// buffer must be zeroed and paged in, which costs more than the read that fills it.
var bufferPools [bits.UintSize]sync.Pool

// takeBuffer returns an empty buffer with room for size bytes, and for less than twice that.
func takeBuffer(size int) []byte {
	if buffer, ok := bufferPools[bits.Len(uint(size))].Get().(*[]byte); ok && cap(*buffer) >= size {
		return (*buffer)[:0]
	}
	return make([]byte, 0, size)
}

// releaseBuffer takes a buffer that nothing refers to any more.
func releaseBuffer(buffer []byte) {
	if cap(buffer) > 0 {
		bufferPools[bits.Len(uint(cap(buffer)))].Put(&buffer)
	}
}
