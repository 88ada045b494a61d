package local

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func changeTime(status *syscall.Stat_t) int64 { return status.Ctimespec.Nano() }

func renameExclusive(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

// policiesOf gives the flags that chflags sets.
func policiesOf(_ string, status *syscall.Stat_t) uint64 { return uint64(status.Flags) }
