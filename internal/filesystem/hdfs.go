package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

const (
	defaultNameNodePort = "8020"
	dialTimeout         = 10 * time.Second
	// The client's calls take no context, so these end a stall.
	nameNodeTimeout = time.Minute
	dataNodeTimeout = 3 * time.Minute
)

type hadoop struct {
	client  *hdfs.Client
	address string
}

func openHDFS(ctx context.Context, address, location string) (FS, string, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		address += ":" + defaultNameNodePort
	}
	name := os.Getenv("HADOOP_USER_NAME")
	if name == "" {
		me, err := user.Current()
		if err != nil {
			return nil, "", fmt.Errorf("set HADOOP_USER_NAME: %w", err)
		}
		name = me.Username
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	client, err := hdfs.NewClient(hdfs.ClientOptions{
		Addresses: []string{address}, User: name,
		NamenodeDialFunc: dialer.DialContext, DatanodeDialFunc: dialer.DialContext,
		NamenodeReadTimeout: nameNodeTimeout, NamenodeWriteTimeout: nameNodeTimeout,
	})
	if err == nil {
		// Anything that listens accepts the connection; only a call shows a NameNode.
		answered := make(chan error, 1)
		go func() {
			_, err := client.ServerDefaults()
			answered <- err
		}()
		select {
		case err = <-answered:
		case <-ctx.Done():
			return nil, "", context.Cause(ctx)
		}
		if err != nil {
			_ = client.Close()
		}
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot reach the NameNode at %s: %w", address, firstLine(err))
	}
	return &hadoop{client, address}, path.Clean(location), nil
}

// firstLine reduces a Java exception to its message, which the client's own error leaves out.
func firstLine(err error) error {
	if remote, ok := errors.AsType[interface {
		error
		hdfs.Error
	}](err); ok {
		message, _, _ := strings.Cut(remote.Message(), "\n")
		return errors.New(message)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (h *hadoop) explain(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: h.URL(name), Err: firstLine(err)}
}

func (h *hadoop) URL(name string) string { return "hdfs://" + h.address + name }
func (h *hadoop) Close() error           { return h.client.Close() }

func (h *hadoop) Stat(name string) (fs.FileInfo, error) {
	info, err := h.client.Stat(name)
	return info, h.explain("stat", name, err)
}

func (h *hadoop) Follow(name string) (fs.FileInfo, error) { return h.Stat(name) }

func (h *hadoop) ReadDir(name string) ([]fs.FileInfo, error) {
	entries, err := h.client.ReadDir(name)
	return entries, h.explain("list", name, err)
}

// CheckWritable refuses erasure coding: the client would write striped blocks as if they were replicas.
func (h *hadoop) CheckWritable(folder string) error {
	info, err := h.Stat(folder)
	if errors.Is(err, fs.ErrNotExist) && folder != "/" { // New folders inherit the policy.
		return h.CheckWritable(path.Dir(folder))
	} else if err != nil {
		return err
	}
	if policy := info.Sys().(*hdfs.FileStatus).GetEcPolicy(); policy != nil {
		return fmt.Errorf("%s is erasure-coded, which is not supported: use a replicated folder", h.URL(folder))
	}
	return nil
}

func (h *hadoop) Open(name string) (File, error) {
	file, err := h.client.Open(name)
	if err != nil {
		return nil, h.explain("open", name, err)
	}
	if file.Stat().Sys().(*hdfs.FileStatus).GetEcPolicy() != nil {
		return nil, errors.Join(fmt.Errorf("%s is erasure-coded, which is not supported", h.URL(name)), file.Close())
	}
	return &hadoopReader{FileReader: file}, nil
}

func (h *hadoop) MkdirAll(name string) error {
	return h.explain("mkdir", name, h.client.MkdirAll(name, 0o755))
}

func (h *hadoop) Rename(from, to string) error {
	return h.explain("rename to", to, h.client.Rename(from, to))
}

func (h *hadoop) RemoveAll(name string) error {
	return h.explain("remove", name, h.client.RemoveAll(name))
}

func (h *hadoop) Create(name string) (io.WriteCloser, error) {
	file, err := h.client.Create(name)
	if err != nil {
		return nil, h.explain("create", name, err)
	}
	return &hadoopWriter{h, name, file}, nil
}

type hadoopReader struct {
	*hdfs.FileReader
	// position is held by ReadAt, which in the client moves it.
	position sync.Mutex
}

func (r *hadoopReader) ReadAt(p []byte, offset int64) (int, error) {
	r.position.Lock()
	defer r.position.Unlock()
	if err := r.SetDeadline(time.Now().Add(dataNodeTimeout)); err != nil {
		return 0, err
	}
	return r.FileReader.ReadAt(p, offset)
}

func (r *hadoopReader) Read(p []byte) (int, error) {
	if err := r.SetDeadline(time.Now().Add(dataNodeTimeout)); err != nil {
		return 0, err
	}
	return r.FileReader.Read(p)
}

type hadoopWriter struct {
	system *hadoop
	name   string
	file   *hdfs.FileWriter
}

func (w *hadoopWriter) Write(p []byte) (written int, err error) {
	// The client copies all that it is given before it sends any.
	for piece := range slices.Chunk(p, 256<<10) {
		if err = w.file.SetDeadline(time.Now().Add(dataNodeTimeout)); err != nil {
			break
		}
		var n int
		n, err = w.file.Write(piece)
		if written += n; err != nil {
			break
		}
	}
	// The deadline would also end the client's wait for acknowledgements, between writes.
	return written, w.system.explain("write", w.name, cmp.Or(err, w.file.SetDeadline(time.Time{})))
}

// Close asks again until the NameNode has heard of the last block from a DataNode.
func (w *hadoopWriter) Close() error {
	deadline := time.Now().Add(dataNodeTimeout)
	err := cmp.Or(w.file.SetDeadline(deadline), w.file.Close())
	for pause := 2 * time.Millisecond; errors.Is(err, hdfs.ErrReplicating) && time.Now().Before(deadline); pause = min(2*pause, time.Second) {
		time.Sleep(pause)
		err = w.file.Close()
	}
	return w.system.explain("close", w.name, err)
}
