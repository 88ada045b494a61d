package sidecar

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// writeUncached fills an empty file past the page cache, where the system allows.
// That keeps the node's hot data there, and takes a fraction of the CPU.
func writeUncached(file *os.File, contents io.Reader, size int64) error {
	// Such writes must be aligned, in memory and in length.
	alignment := os.Getpagesize()
	buffer, err := syscall.Mmap(-1, 0, 2<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return err
	}
	bypassCache(file)
	for rest := size; rest > 0 && err == nil; rest -= int64(len(buffer)) {
		var n int
		if n, err = io.ReadFull(contents, buffer[:min(rest, int64(len(buffer)))]); err == nil {
			_, err = file.Write(buffer[:(n+alignment-1)/alignment*alignment])
		}
	}
	return errors.Join(err, syscall.Munmap(buffer), file.Truncate(size))
}
