package sidecar

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"sync/atomic"
	"testing"

	"cassbridge/cluster"
	"cassbridge/sidecar/client"
	"cassbridge/sidecar/wire"
)

func TestThrottledSidecarShowsProgress(t *testing.T) {
	r := newRig(t, takeFiles)
	r.config.Receive.BytesPerSecond = wire.MinRate
	r.start(t)
	var beats atomic.Int32
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(code int, _ textproto.MIMEHeader) error {
		if code == http.StatusProcessing {
			beats.Add(1)
		}
		return nil
	}})
	must(t, uploadBytes(ctx, r.client, 2*wire.MinRate))
	if beats.Load() == 0 {
		t.Error("it sent no 102")
	}
}

func TestImportOnAFrozenNodeIsLeft(t *testing.T) {
	r := newRig(t, `until [ -e "$T/go" ]; do sleep 0.05; done; `+takeFiles)
	must(t, r.upload(t, "nb-2-big-Data.db", "a"))
	r.nodeErr = cluster.ErrUnreachable
	_, err := r.server.uploads.beginImport(request{caller: anyone{}}, staged, 1)
	must(t, err)
	wantError(t, r.client.Import(t.Context(), local, staged, 1), "cannot reach Cassandra")
	must(t, os.WriteFile(r.table+"/go", nil, 0o644))
}

func uploadBytes(ctx context.Context, c *client.Client, size int) error {
	component, err := client.NewComponent("nb-1-big-Data.db", sectionOf(make([]byte, size)))
	return errors.Join(err, c.Upload(ctx, local, staged, component))
}
