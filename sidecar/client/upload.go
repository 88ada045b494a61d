package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/OneOfOne/xxhash"

	"cassbridge/internal/throttle"
	"cassbridge/sidecar/wire"
)

// Component is a file with its checksums, to be sent to any number of nodes.
type Component struct {
	name     string
	contents *io.SectionReader
	crc32c   string
	// xxHash takes several times as long, and is worked out only if a sidecar needs it.
	xxHash func() (string, error)
}

// NewComponent reads contents once.
func NewComponent(name string, contents *io.SectionReader) (Component, error) {
	crc32c, err := checksum(wire.NewCRC32C(), contents)
	xxHash := sync.OnceValues(func() (string, error) { return checksum(xxhash.New32(), contents) })
	return Component{name: name, contents: contents, crc32c: crc32c, xxHash: xxHash}, err
}

func checksum(sum hash.Hash32, contents *io.SectionReader) (string, error) {
	_, err := io.CopyBuffer(sum, io.NewSectionReader(contents.Outer()), make([]byte, min(contents.Size()+1, 128<<10)))
	return wire.SpellChecksum(sum.Sum32()), err
}

// checksumHeader has the cheapest checksum that our sidecar takes, or else Apache's.
func (file Component) checksumHeader(ours bool) (map[string]string, error) {
	if ours {
		return map[string]string{wire.CRC32CHeader: file.crc32c}, nil
	}
	sum, err := file.xxHash()
	return map[string]string{wire.XXHashHeader: sum}, err
}

// Upload stages a file on node.
func (c *Client) Upload(ctx context.Context, node string, upload wire.Upload, file Component) error {
	ours, err := c.isOurs(ctx, node)
	if errors.Is(err, ErrNoAnswer) {
		return err
	}
	silenceLimit := silentUploadLimit
	if ours {
		silenceLimit = 0
	}
	headers, err := file.checksumHeader(ours)
	if err != nil {
		return err
	}
	return c.retry(ctx, node, call{
		method: http.MethodPut, path: upload.Path() + "/components/" + url.PathEscape(file.name),
		headers: headers, body: file.contents, untilStalled: true, silenceLimit: silenceLimit,
	})
}

// Gather makes upload hold the files of others, of which there must be so many. It may be repeated.
// It fails with errors.ErrUnsupported on Apache's sidecar.
func (c *Client) Gather(ctx context.Context, node string, upload wire.Upload, others []string, files int) error {
	body, _ := json.Marshal(wire.Gathering{Uploads: others, Files: files}) // It is plain data.
	return c.putToOurs(ctx, node, upload.Path()+"/gather", body)
}

func sectionOf(body []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))
}

// Import returns once node serves an upload of so many files. It may be repeated.
func (c *Client) Import(ctx context.Context, node string, upload wire.Upload, files int) error {
	for {
		var underWay bool
		asked := time.Now()
		if err := c.retry(ctx, node, call{
			method: http.MethodPut, path: upload.Path() + "/import?files=" + strconv.Itoa(files), untilStalled: true,
			read: func(response *http.Response) error {
				underWay = response.StatusCode == http.StatusAccepted
				return nil
			},
		}); err != nil || !underWay {
			return err
		}
		if err := throttle.Sleep(ctx, time.Until(asked.Add(firstBackoff))); err != nil { // Apache's sidecar answers at once.
			return err
		}
	}
}

// RemoveUpload deletes what is staged. That there is nothing is no error.
func (c *Client) RemoveUpload(ctx context.Context, node, id string) error {
	if err := c.retry(ctx, node, call{method: http.MethodDelete, path: wire.UploadPath(id), untilStalled: true}); !wire.IsNotFound(err) {
		return err
	}
	return nil
}

// RemoveUncommitted is RemoveUpload, but leaves a job that has a commit. Apache's sidecar keeps no commits, and so removes any.
func (c *Client) RemoveUncommitted(ctx context.Context, node, id string) error {
	err := c.retry(ctx, node, call{method: http.MethodDelete, path: wire.UploadPath(id) + "?" + wire.UnlessCommitted + "=true", untilStalled: true})
	if wire.IsNotFound(err) || wire.HasStatus(err, http.StatusConflict) {
		return nil
	}
	return err
}

// SaveCommit keeps a job's record with its upload. It fails with errors.ErrUnsupported on Apache's sidecar.
func (c *Client) SaveCommit(ctx context.Context, node, id string, commit []byte) error {
	return c.putToOurs(ctx, node, wire.UploadPath(id)+"/commit", commit)
}

// SaveOutcome replaces a finished job's commit with one that has its result, and frees the job's files.
// Commit returns it until the lease runs out. It fails with errors.ErrUnsupported on Apache's sidecar.
func (c *Client) SaveOutcome(ctx context.Context, node, id string, commit []byte) error {
	return c.putToOurs(ctx, node, wire.UploadPath(id)+"/outcome", commit)
}

// putToOurs calls a route that only our sidecar has. So an answer of "not found" is about the upload, and not about the route.
func (c *Client) putToOurs(ctx context.Context, node, path string, body []byte) error {
	if ours, err := c.isOurs(ctx, node); err != nil || !ours {
		return cmp.Or(err, errors.ErrUnsupported)
	}
	return c.retry(ctx, node, call{method: http.MethodPut, path: path, untilStalled: true, body: sectionOf(body)})
}

// Commit returns what SaveCommit kept.
func (c *Client) Commit(ctx context.Context, node, id string) (commit []byte, err error) {
	err = c.do(ctx, node, call{
		method: http.MethodGet, path: wire.UploadPath(id) + "/commit", untilStalled: true,
		read: func(response *http.Response) (err error) {
			commit, err = io.ReadAll(io.LimitReader(response.Body, wire.MaxCommitSize))
			return err
		},
	})
	return commit, err
}

// NodeView is what one node knows.
type NodeView struct {
	Replicas []wire.Replica
	// Ranges are the keyspace's, with the nodes that own them now.
	Ranges []wire.RangeReplicas
	// ClockAhead is how far its machine's clock is ahead of ours, to within a second. It is nil if the reply had no date.
	ClockAhead *time.Duration
}

// View asks for a keyspace's replicas. It fails if the node is down.
func (c *Client) View(ctx context.Context, node, keyspace string) (view NodeView, err error) {
	if _, err := c.Health(ctx, node); err != nil {
		return view, err
	}
	err = c.do(ctx, node, call{
		method: http.MethodGet, path: wire.ReplicasPath(keyspace), untilStalled: true,
		read: func(response *http.Response) error {
			if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
				view.ClockAhead = new(time.Until(date))
			}
			var reply struct {
				ReplicaMetadata map[string]wire.Replica
				ReadReplicas    []wire.RangeReplicas
			}
			if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
				return err
			}
			if len(reply.ReplicaMetadata) == 0 {
				return errors.New("the reply lists no replicas")
			}
			view.Ranges = reply.ReadReplicas
			for _, endpoint := range slices.Sorted(maps.Keys(reply.ReplicaMetadata)) {
				view.Replicas = append(view.Replicas, reply.ReplicaMetadata[endpoint])
			}
			return nil
		},
	})
	return view, err
}
