package filesystem

import (
	"io/fs"
	"syscall"

	"github.com/colinmarc/hdfs/v2"
)

// Version tells one state of a file from another. Two that are equal stand for the same
// bytes, unless a file was rewritten within one tick of its file system's clock.
type Version struct {
	Size int64
	// id is the inode, which a file that takes over the name does not share.
	id uint64
	// A program can set modified back after a write, as cp -p does, but not changed. HDFS has only the first.
	modified, changed int64
}

// VersionOf takes what an FS or a File says of a file.
func VersionOf(info fs.FileInfo) Version {
	v := Version{Size: info.Size(), modified: info.ModTime().UnixNano()}
	switch status := info.Sys().(type) {
	case *hdfs.FileStatus:
		v.id = status.GetFileId()
	case *syscall.Stat_t:
		v.id = status.Ino
		v.changed = changeTime(status)
	}
	return v
}
