package webhdfs

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"

	"cassbridge/storage/internal/hadoop"
)

// source is a hadoop.Source.
type source struct {
	system *fileSystem
	name   string
	status hadoop.Status
	// metSilence is set after a DataNode has been silent. It may only have been waiting for another, as the next will.
	metSilence atomic.Bool
}

func (f *fileSystem) Open(_ context.Context, name string, status hadoop.Status) (hadoop.Source, error) {
	return &source{system: f, name: name, status: status}, nil
}

func (s *source) OpenAt(ctx context.Context, offset int64) (io.ReadCloser, error) {
	remaining := s.status.Size - offset
	parameters := map[string]string{"offset": strconv.FormatInt(offset, 10), "length": strconv.FormatInt(remaining, 10)}
	location, err := s.system.findDataNode(ctx, operation{http.MethodGet, "OPEN", s.name, parameters})
	if err != nil {
		return nil, err
	}
	timeout := s.system.cluster.Client.ReadTimeout()
	if s.metSilence.Load() {
		timeout = s.system.relayTimeout()
	}
	stream := &download{source: s, transfer: s.system.newTransfer(ctx, location, timeout), remaining: remaining}
	response, err := stream.do(http.MethodGet, nil, 0, http.StatusOK) //nolint:bodyclose // The stream closes it.
	if err != nil {
		_ = stream.Close()
		return nil, err
	}
	stream.watchdog.Stop()
	stream.body = response.Body
	if err := stream.checkUnchanged(); err != nil {
		_ = stream.Close()
		return nil, err
	}
	return stream, nil
}

type download struct {
	*transfer
	source    *source
	body      io.ReadCloser
	remaining int64
}

func (d *download) checkUnchanged() error {
	return hadoop.CheckUnchanged(d.parent, d.system, d.source.name, d.source.status)
}

func (d *download) Read(p []byte) (int, error) {
	if d.remaining == 0 {
		return 0, io.EOF
	}
	d.watchdog.Reset(d.timeout)
	n, err := d.body.Read(p[:min(int64(len(p)), d.remaining)])
	d.watchdog.Stop()
	d.remaining -= int64(n)
	if err != nil && d.remaining > 0 {
		return n, d.explain(err)
	}
	// The DataNode looks blocks up by the file's name as it goes, and would not notice another file.
	if d.remaining == 0 {
		if err := d.checkUnchanged(); err != nil {
			return 0, err
		}
	}
	return n, nil
}

func (d *download) Close() error {
	if errors.Is(context.Cause(d.ctx), errSilent) {
		d.source.metSilence.Store(true)
	}
	d.end()
	if d.body == nil {
		return nil
	}
	return d.body.Close()
}
