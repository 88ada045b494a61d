package webhdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cassbridge/storage/internal/hadoop"
)

// findDataNode asks the NameNode where to read or write. The URL that it gives has all the credentials that the
// DataNode needs, and we add none.
func (f *fileSystem) findDataNode(ctx context.Context, o operation) (*url.URL, error) {
	// The NameNode is told the suspects by IP address, which several DataNodes may share. So it may be asked again.
	const mostQuestions = 20
	o.parameters["excludedatanodes"] = f.suspectAddresses(ctx)
	var location *url.URL
	for range mostQuestions {
		var err error
		location, err = f.askForRedirect(ctx, o)
		if hadoop.ExceptionClass(err) == "IOException" && o.parameters["excludedatanodes"] != "" { // No other node is left.
			o.parameters["excludedatanodes"] = ""
			location, err = f.askForRedirect(ctx, o)
		}
		if err != nil {
			return nil, err
		}
		if f.suspects.FailedAt(location.Host).IsZero() {
			break
		}
	}
	return location, nil
}

func (f *fileSystem) suspectAddresses(ctx context.Context) string {
	var addresses []string
	for _, suspect := range f.suspects.List() {
		host, _, _ := net.SplitHostPort(suspect)
		found, _ := net.DefaultResolver.LookupHost(ctx, host) // Without them, the NameNode is only asked more often.
		addresses = append(addresses, found...)
	}
	return strings.Join(addresses, ",")
}

func (f *fileSystem) askForRedirect(ctx context.Context, o operation) (*url.URL, error) {
	var location *url.URL
	err := f.exchange(ctx, o, func(response *http.Response) error {
		location, _ = response.Location()
		if location == nil || response.StatusCode != http.StatusTemporaryRedirect {
			return fmt.Errorf("it answered %s, and named no DataNode", response.Status)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if location.Scheme != "https" && location.Scheme != f.scheme() {
		return nil, fmt.Errorf("the NameNode redirected to %s without TLS", location.Host)
	}
	return location, nil
}

// relayTimeout is for a DataNode that may itself be waiting for a silent one, and then recovering.
func (f *fileSystem) relayTimeout() time.Duration {
	return 2*f.cluster.Client.SocketTimeout + 30*time.Second
}

// transfer is one request to a DataNode. It is cancelled when the node has been silent for its timeout.
type transfer struct {
	system   *fileSystem
	location *url.URL
	timeout  time.Duration
	// parent is the caller's context, and ctx the request's.
	parent, ctx context.Context
	cancel      context.CancelCauseFunc
	watchdog    *time.Timer
}

var errSilent = errors.New("it has stopped answering")

func (f *fileSystem) newTransfer(ctx context.Context, location *url.URL, timeout time.Duration) *transfer {
	t := &transfer{system: f, location: location, timeout: timeout, parent: ctx}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.watchdog = time.AfterFunc(timeout, func() { t.cancel(errSilent) })
	return t
}

func (t *transfer) do(method string, body io.Reader, length int64, wantStatus int) (*http.Response, error) {
	request, err := http.NewRequestWithContext(t.ctx, method, t.location.String(), body)
	if err != nil {
		return nil, errors.New("the NameNode redirected to an invalid URL")
	}
	request.ContentLength = length
	request.Header.Set("Content-Type", "application/octet-stream")
	response, err := t.system.http.Do(request)
	if err != nil {
		return nil, t.explain(err)
	}
	if response.StatusCode != wantStatus {
		_ = response.Body.Close()
		return nil, t.explain(errors.New("it answered " + response.Status))
	}
	return response, nil
}

// explain holds a failure against the DataNode, unless another would have it too.
func (t *transfer) explain(err error) error {
	if t.parent.Err() != nil {
		return context.Cause(t.parent)
	}
	class := hadoop.ExceptionClass(err)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || strings.Contains(class, "Quota") {
		return err
	}
	t.system.suspects.Add(t.location.Host)
	return &hadoop.DataNodeFailure{Address: t.location.Host, Err: cmp.Or(context.Cause(t.ctx), err)}
}

func (t *transfer) end() {
	t.watchdog.Stop()
	t.cancel(nil)
}
