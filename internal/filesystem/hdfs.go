package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

const (
	// dataNodeTimeout ends a stall, since the client's calls take no context.
	dataNodeTimeout = 3 * time.Minute
	// clientLife is well within that of the key for wire encryption, which a client fetches only once.
	clientLife = time.Hour
)

type hadoop struct {
	nameNodes *nameNodes
	// ctx ends with Close, or when a wait for a NameNode is to be given up.
	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	current *sharedClient
}

// sharedClient is closed when it has been replaced, and its calls and files have ended.
type sharedClient struct {
	*hdfs.Client
	opened time.Time
	users  sync.WaitGroup
}

func openHDFS(ctx context.Context, authority, location string) (FS, string, error) {
	nameNodes, err := findNameNodes(ctx, authority)
	if err != nil {
		return nil, "", err
	}
	h := &hadoop{nameNodes: nameNodes}
	h.ctx, h.stop = context.WithCancel(ctx)
	client, err := nameNodes.connect(h.ctx)
	if err != nil {
		h.stop()
		return nil, "", err
	}
	if h.current = (&sharedClient{Client: client, opened: time.Now()}); nameNodes.tickets != nil {
		go nameNodes.tickets.keepRenewed(h.ctx)
	}
	return h, path.Clean(location), nil
}

// use returns a client, on which done must be called.
func (h *hadoop) use() *sharedClient {
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.current; time.Since(old.opened) > clientLife {
		old.opened = time.Now() // If there is no new one, it serves on.
		if client, err := h.nameNodes.connect(h.ctx); err == nil {
			h.current = &sharedClient{Client: client, opened: time.Now()}
			go func() {
				old.users.Wait()
				_ = old.Close() // Nothing depends on it any more.
			}()
		}
	}
	h.current.users.Add(1)
	return h.current
}

func (c *sharedClient) done() { c.users.Done() }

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

func (h *hadoop) URL(name string) string { return "hdfs://" + h.nameNodes.name + name }

func (h *hadoop) Close() error {
	h.stop()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.current.Close()
}

func (h *hadoop) Stat(name string) (fs.FileInfo, error) {
	client := h.use()
	defer client.done()
	info, err := client.Stat(name)
	return info, h.explain("stat", name, err)
}

func (h *hadoop) Follow(name string) (fs.FileInfo, error) { return h.Stat(name) }

func (h *hadoop) ReadDir(name string) ([]fs.FileInfo, error) {
	client := h.use()
	defer client.done()
	entries, err := client.ReadDir(name)
	return entries, h.explain("list", name, err)
}

func (h *hadoop) EachEntry(name string, visit func(fs.FileInfo) error) error {
	client := h.use()
	defer client.done()
	folder, err := client.Open(name)
	if err != nil {
		return h.explain("list", name, err)
	}
	defer folder.Close()
	return eachEntry(func(n int) ([]fs.FileInfo, error) {
		entries, err := folder.Readdir(n)
		return entries, h.explain("list", name, err)
	}, visit)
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
	client := h.use()
	file, err := client.Open(name)
	if err != nil {
		client.done()
		return nil, h.explain("open", name, err)
	}
	reader := &hadoopReader{FileReader: file, done: sync.OnceFunc(client.done)}
	if file.Stat().Sys().(*hdfs.FileStatus).GetEcPolicy() != nil {
		return nil, errors.Join(fmt.Errorf("%s is erasure-coded, which is not supported", h.URL(name)), reader.Close())
	}
	return reader, nil
}

func (h *hadoop) MkdirAll(name string) error {
	client := h.use()
	defer client.done()
	return h.explain("mkdir", name, client.MkdirAll(name, 0o755))
}

func (h *hadoop) Rename(from, to string) error {
	client := h.use()
	defer client.done()
	return h.explain("rename to", to, client.Rename(from, to))
}

func (h *hadoop) RemoveAll(name string) error {
	client := h.use()
	defer client.done()
	return h.explain("remove", name, client.RemoveAll(name))
}

func (h *hadoop) Create(name string) (io.WriteCloser, error) {
	client := h.use()
	file, err := client.Create(name)
	if err != nil {
		client.done()
		return nil, h.explain("create", name, err)
	}
	return &hadoopWriter{h, name, file, sync.OnceFunc(client.done)}, nil
}
