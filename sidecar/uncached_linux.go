package sidecar

import (
	"os"

	"golang.org/x/sys/unix"
)

func bypassCache(file *os.File) {
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT) // A file system that refuses works as usual.
}
