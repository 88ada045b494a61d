package bridge

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	flightgen "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"cassbridge/cluster"
)

const (
	// These bound what a connection can take before it has logged in.
	handshakeTimeout, maxHeaderBytes, maxCallsPerConnection = 30 * time.Second, 16 << 10, 1000
	// connectionWindow is what the calls of one connection may have on the wire.
	connectionWindow = 8 << 20
	// MinServeMemory has room for one stream, beside the program and the cache of indexes.
	MinServeMemory = 128 << 20
)

// ServeOptions bound the Flight service.
type ServeOptions struct {
	// MemoryBytes is for the whole process, and at least MinServeMemory.
	MemoryBytes int64
	// TempDir is where uploads are sorted.
	TempDir string
	// TLS and Metrics may be nil.
	TLS     *tls.Config
	Metrics prometheus.Registerer
	// Drain is how long the calls under way may go on once the context has ended.
	Drain time.Duration
}

// Serve answers Arrow Flight calls until ctx ends.
func (b *Bridge) Serve(ctx context.Context, listener net.Listener, options ServeOptions) error {
	transport := insecure.NewCredentials()
	if options.TLS != nil {
		transport = credentials.NewTLS(options.TLS)
	}
	memory := newServeMemory(options.MemoryBytes)
	server := grpc.NewServer(
		grpc.Creds(transport), grpc.ConnectionTimeout(handshakeTimeout), grpc.MaxHeaderListSize(maxHeaderBytes), grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.MaxRecvMsgSize(smallMessageBytes), // This is for health checks, since Flight's calls read through an inbox.
		grpc.WriteBufferSize(256<<10), grpc.WaitForHandlers(true),
		grpc.InitialWindowSize(int32(memory.window)), grpc.InitialConnWindowSize(connectionWindow),
		// Pings find a peer whose machine has gone. One that only reads slowly still answers them.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 5 * time.Minute, Timeout: 30 * time.Minute, MaxConnectionIdle: 30 * time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	service := &flightService{bridge: b, address: listener.Addr().(*net.TCPAddr), options: options, memory: memory, metrics: b.newMetrics(options.Metrics)}
	if b.backup == nil {
		service.gate = cluster.NewGate(b.dialer, b.hosts)
	}
	flightgen.RegisterFlightServiceServer(guarded{server, service}, service)
	state := health.NewServer()
	grpc_health_v1.RegisterHealthServer(server, state)
	defer context.AfterFunc(ctx, func() {
		b.log.Info("draining")
		state.Shutdown()
		defer time.AfterFunc(options.Drain, server.Stop).Stop()
		server.GracefulStop()
	})()
	return server.Serve(listener)
}

type flightService struct {
	flight.BaseFlightServer
	bridge  *Bridge
	address *net.TCPAddr
	options ServeOptions
	memory  *serveMemory
	metrics metrics
	// gate is nil for a backup.
	gate *cluster.Gate
}
