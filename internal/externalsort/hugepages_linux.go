package externalsort

import "golang.org/x/sys/unix"

// preferHugePages takes memory that starts on a page's border, as all large allocations do.
func preferHugePages(memory []byte) {
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // It is only advice.
}
