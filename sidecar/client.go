package sidecar

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	healthTimeout  = 5 * time.Second
	requestTimeout = time.Minute
	attempts       = 4
	firstBackoff   = 250 * time.Millisecond
	connsPerNode   = 32
)

// DefaultReadTimeout is a Client's ReadTimeout.
const DefaultReadTimeout = 30 * time.Second

// ErrNoAnswer marks a call that took too long. A Client does not repeat such a read, so that another replica can be tried first.
var ErrNoAnswer = errors.New("no answer")

// Client talks to the sidecars of any number of nodes. It is safe for concurrent use.
type Client struct {
	// ReadTimeout bounds one read of a file, which is a megabyte or so.
	ReadTimeout time.Duration

	port string
	http *http.Client
}

// NewClient returns a client for sidecars that listen on port.
func NewClient(port int) *Client {
	return &Client{ReadTimeout: DefaultReadTimeout, port: strconv.Itoa(port), http: &http.Client{
		// Sidecars are reached directly, whatever proxy the environment names.
		Transport: &http.Transport{
			DialContext:     (&net.Dialer{Timeout: healthTimeout}).DialContext,
			MaxConnsPerHost: connsPerNode, MaxIdleConnsPerHost: connsPerNode, IdleConnTimeout: time.Minute,
			DisableCompression: true, ExpectContinueTimeout: time.Second, WriteBufferSize: 256 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// IsNotFound reports whether a sidecar answered that it has no such thing.
func IsNotFound(err error) bool {
	refusal, ok := errors.AsType[*StatusError](err)
	return ok && refusal.Code == http.StatusNotFound
}

// Health quickly tells whether a node's sidecar answers.
func (c *Client) Health(ctx context.Context, node string) error {
	return c.do(ctx, node, call{method: http.MethodGet, path: healthRoute, timeout: healthTimeout})
}

// Create flushes the table on node and takes a snapshot of it.
func (c *Client) Create(ctx context.Context, node string, snapshot Snapshot) error {
	return c.do(ctx, node, call{method: http.MethodPut, path: snapshot.path(), timeout: nodetoolTimeout + requestTimeout})
}

// Clear removes a snapshot. That there is none is no error.
func (c *Client) Clear(ctx context.Context, node string, snapshot Snapshot) error {
	if err := c.do(ctx, node, call{method: http.MethodDelete, path: snapshot.path(), timeout: requestTimeout}); !IsNotFound(err) {
		return err
	}
	return nil
}

// Renew starts a snapshot's lease anew, and returns its length.
func (c *Client) Renew(ctx context.Context, node string, snapshot Snapshot) (time.Duration, error) {
	var reply renewal
	err := c.do(ctx, node, call{
		method: http.MethodPut, path: snapshot.path() + "/lease", timeout: healthTimeout,
		read: func(response *http.Response) error { return json.NewDecoder(response.Body).Decode(&reply) },
	})
	return time.Duration(reply.LeaseSeconds * float64(time.Second)), err
}

// List returns a snapshot's files.
func (c *Client) List(ctx context.Context, node string, snapshot Snapshot) ([]FileInfo, error) {
	var reply listing
	err := c.retry(ctx, node, call{
		method: http.MethodGet, path: snapshot.path(), timeout: 2 * c.ReadTimeout,
		read: func(response *http.Response) error {
			if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Files != nil {
				return err
			}
			return errors.New("the reply is no snapshot listing")
		},
	})
	return reply.Files, err
}

// ReadAt fills p from a file of a listing.
func (c *Client) ReadAt(ctx context.Context, node string, file FileInfo, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	path := Snapshot{file.KeySpaceName, file.TableName, file.SnapshotName}.path() +
		"/components/" + url.PathEscape(file.FileName) + "?dataDirectoryIndex=" + strconv.Itoa(file.DataDirIndex)
	byteRange := fmt.Sprintf("%d-%d", offset, offset+int64(len(p))-1)
	return c.retry(ctx, node, call{
		method: http.MethodGet, path: path, timeout: c.ReadTimeout, headers: map[string]string{"Range": "bytes=" + byteRange},
		read: func(response *http.Response) error {
			whole := response.StatusCode == http.StatusOK && offset == 0
			sent := response.Header.Get("Content-Range")
			if !whole && !strings.HasPrefix(sent, "bytes "+byteRange+"/") {
				return fmt.Errorf("asked for bytes %s, and got %q", byteRange, sent)
			}
			_, err := io.ReadFull(response.Body, p)
			return err
		},
	})
}

func (s Snapshot) path() string {
	return "/api/v1/keyspaces/" + url.PathEscape(s.Keyspace) + "/tables/" + url.PathEscape(s.Table) + "/snapshots/" + url.PathEscape(s.Name)
}

type call struct {
	method, path string
	headers      map[string]string
	body         *io.SectionReader
	timeout      time.Duration
	read         func(*http.Response) error
}

var passingRefusals = []int{
	http.StatusTooManyRequests, statusChecksumMismatch, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// retry repeats a call that failed for a reason which may pass.
func (c *Client) retry(ctx context.Context, node string, request call) error {
	for attempt := 1; ; attempt++ {
		err := c.do(ctx, node, request)
		refusal, refused := errors.AsType[*StatusError](err)
		stalled := request.method == http.MethodGet && errors.Is(err, ErrNoAnswer)
		if err == nil || attempt == attempts || stalled || refused && !slices.Contains(passingRefusals, refusal.Code) {
			return err
		}
		select {
		case <-time.After(firstBackoff << (attempt - 1)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Client) do(ctx context.Context, node string, request call) error {
	address := net.JoinHostPort(node, c.port)
	limited, cancel := context.WithTimeout(ctx, request.timeout)
	defer cancel()
	err := c.exchange(limited, address, request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("unreachable: %w", failure.Err)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case limited.Err() != nil:
		return fmt.Errorf("sidecar %s: %w in %s", address, ErrNoAnswer, request.timeout)
	}
	return fmt.Errorf("sidecar %s: %w", address, err)
}

func (c *Client) exchange(ctx context.Context, address string, request call) error {
	httpRequest, err := http.NewRequestWithContext(ctx, request.method, "http://"+address+request.path, nil)
	if err != nil {
		return err
	}
	for name, value := range request.headers {
		httpRequest.Header.Set(name, value)
	}
	if body := request.body; body != nil && body.Size() > 0 {
		httpRequest.Body, httpRequest.ContentLength = io.NopCloser(io.NewSectionReader(body, 0, body.Size())), body.Size()
		httpRequest.Header.Set("Expect", "100-continue") // Or a refusal would show only as a broken connection.
	}
	response, err := c.http.Do(httpRequest)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := statusf(response.StatusCode, "%s", response.Status)
		_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(refusal) // Without JSON, the status says enough.
		return refusal
	}
	if request.read == nil {
		return nil
	}
	return request.read(response)
}
