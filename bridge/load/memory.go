package load

import (
	"runtime"

	"cassbridge/hdfsin"
	"cassbridge/recordwriter"
)

// leastSort is the sort's memory for each worker, however much the input needs.
const leastSort = 4 << 20

// divideMemory leaves, beside the sort, room for the program, the garbage
// collector, and each worker's batches and open SSTables.
func divideMemory(total int64, nodes int) (sort int64, workers int) {
	const program = 28 << 20
	perWorker := 5<<20 + int64(nodes)*256<<10
	count := min(int64(runtime.GOMAXPROCS(0)), max(total/max(32<<20, 4*perWorker), 1))
	return max(total-total/8-program-count*perWorker, count*leastSort), int(count)
}

// inputMemory is the most that large rows, pages and blocks of the input may take. They get
// it from the sort, which then spills sooner, and from the garbage collector's room.
func inputMemory(total int64, options recordwriter.Options) hdfsin.Memory {
	// The program does not use all of its room while it reads.
	const spare = 8 << 20
	return hdfsin.Memory{Bytes: options.Memory - int64(options.Workers)*leastSort + total/8 + spare, Workers: options.Workers}
}
