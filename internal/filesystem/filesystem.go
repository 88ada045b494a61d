// Package filesystem gives HDFS and the local disk one interface.
package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"
)

// FS is a file system. Paths are absolute, with slashes. Errors match
// fs.ErrNotExist and its kin, and fit on one line.
type FS interface {
	// URL spells a path for a user.
	URL(path string) string
	// Stat describes a link itself, as ReadDir does, and Follow what it stands for.
	Stat(path string) (fs.FileInfo, error)
	Follow(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.FileInfo, error)
	// EachEntry is ReadDir for a folder that may be too large to hold. It stops at visit's first error.
	EachEntry(path string, visit func(fs.FileInfo) error) error
	Open(path string) (File, error)
	// CheckWritable refuses a folder whose files would come out wrong.
	CheckWritable(folder string) error
	MkdirAll(path string) error
	// Create makes a new file, which is whole and durable once Close succeeds.
	Create(path string) (io.WriteCloser, error)
	// Rename is atomic. It fails if to is a folder with anything in it.
	Rename(from, to string) error
	RemoveAll(path string) error
	Close() error
}

// File is read either in order, or with ReadAt from any number of goroutines.
type File interface {
	io.ReadCloser
	io.ReaderAt
	// Stat describes the file that was opened, even if another has taken its name since.
	Stat() (fs.FileInfo, error)
}

var scheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*):/`)

// Open connects to the file system of location, which is hdfs://host:port/path, hdfs://nameservice/path,
// hdfs:///path, file:///path or a local path. Nothing in the path is percent-decoded.
func Open(ctx context.Context, location string) (system FS, path string, err error) {
	match := scheme.FindStringSubmatch(location)
	if match == nil {
		return openLocal(location)
	}
	name, rest := strings.ToLower(match[1]), location[len(match[1])+1:]
	var authority string
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		authority, rest, _ = strings.Cut(after, "/")
	}
	switch {
	case name == "file" && authority == "":
		return openLocal("/" + rest)
	case name == "hdfs":
		return openHDFS(ctx, authority, "/"+rest)
	}
	return nil, "", fmt.Errorf("%s is not supported: write hdfs://namenode:port/path or a local path", location)
}

// eachEntry reads an open folder in batches of the NameNode's size.
func eachEntry(readDir func(n int) ([]fs.FileInfo, error), visit func(fs.FileInfo) error) error {
	for {
		entries, err := readDir(1000)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
}

// ReadFile is for small files.
func ReadFile(system FS, name string) ([]byte, error) {
	file, err := system.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// WriteFile fails if the file exists.
func WriteFile(system FS, name, text string) error {
	file, err := system.Create(name)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, text)
	return cmp.Or(err, file.Close())
}
