package bridge

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	flightgen "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"cassbridge/cluster"
	"cassbridge/cql"
	"cassbridge/splits"
)

const (
	// maxRequestBytes is far above a ticket of a table with thousands of columns.
	maxRequestBytes = 16 << 20
	// maxMessageBytes has room for a batch with the largest row that can be loaded.
	maxMessageBytes = 320 << 20
	probeTimeout    = 500 * time.Millisecond
	// These bound what a connection can take before it has logged in.
	handshakeTimeout, maxHeaderBytes, maxCallsPerConnection = 30 * time.Second, 16 << 10, 1000
	// streamWindow is what a client may send ahead, also while its upload waits for memory.
	streamWindow = 1 << 20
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
	server := grpc.NewServer(
		grpc.Creds(transport), grpc.ConnectionTimeout(handshakeTimeout), grpc.MaxHeaderListSize(maxHeaderBytes), grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.WriteBufferSize(256<<10), grpc.WaitForHandlers(true),
		grpc.InitialWindowSize(streamWindow), grpc.InitialConnWindowSize(8*streamWindow),
		// Pings find a peer whose machine has gone. One that only reads slowly still answers them.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 5 * time.Minute, Timeout: 30 * time.Minute, MaxConnectionIdle: 30 * time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	// The rest is for the garbage collector, the program and the cache.
	streams := newBudget(max(options.MemoryBytes/4*3-indexCacheBytes-32<<20, readBytes))
	service := &flightService{bridge: b, address: listener.Addr().(*net.TCPAddr), options: options, budget: streams, metrics: b.newMetrics(options.Metrics)}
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
	budget  *budget
	metrics metrics
	// gate is nil for a backup.
	gate *cluster.Gate
}

// splitMetadata is an endpoint's app_metadata, for schedulers.
type splitMetadata struct {
	Hosts  []string    `json:"hosts"`
	Bytes  int64       `json:"bytes"`
	Ranges []cql.Range `json:"ranges"`
}

func (f *flightService) GetSchema(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	request, err := parseDescriptor(descriptor)
	if err != nil {
		return nil, err
	}
	s, err := f.bridge.surveyBy(ctx, request, surveyTable)
	if err != nil {
		return nil, err
	}
	return &flight.SchemaResult{Schema: flight.SerializeSchema(s.arrowSchema(), memory.DefaultAllocator)}, nil
}

func (f *flightService) GetFlightInfo(ctx context.Context, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	request, err := parseDescriptor(descriptor)
	if err != nil {
		return nil, err
	}
	job, err := f.bridge.Plan(ctx, request)
	if err != nil {
		return nil, err
	}
	info, err := f.describe(ctx, job)
	if err = errors.Join(err, ctx.Err()); err != nil {
		if request.Shared == nil {
			f.bridge.ReleaseOrWarn(ctx, job.Handle)
		}
		return nil, err
	}
	f.audit(ctx, "read", job.Handle.Snapshot.Name, job.Table().String(), "splits", len(job.Splits), "bytes", job.Bytes())
	info.FlightDescriptor = descriptor
	return info, nil
}

func (f *flightService) describe(ctx context.Context, job *Job) (info *flight.FlightInfo, err error) {
	info = &flight.FlightInfo{
		Schema:       flight.SerializeSchema(job.survey.arrowSchema(), memory.DefaultAllocator),
		TotalRecords: -1, TotalBytes: job.Bytes(),
	}
	if info.AppMetadata, err = json.Marshal(job.Handle); err != nil {
		return nil, err
	}
	bridges := f.findBridges(ctx, job.Handle.Nodes)
	whole := job.wholeTicket()
	for _, split := range job.Splits {
		endpoint := &flight.FlightEndpoint{Ticket: &flight.Ticket{}, Location: f.locations(ctx, split, bridges)}
		if endpoint.Ticket.Ticket, err = json.Marshal(whole.narrow(split.Pieces)); err != nil {
			return nil, err
		}
		if endpoint.AppMetadata, err = json.Marshal(splitMetadata{split.Hosts, split.Bytes, split.Ranges()}); err != nil {
			return nil, err
		}
		info.Endpoint = append(info.Endpoint, endpoint)
	}
	return info, nil
}

// findBridges returns, by node, the address of a bridge on this one's port.
// Clients would stumble over a location where none runs.
func (f *flightService) findBridges(ctx context.Context, nodes []string) map[string]string {
	bridges := map[string]string{}
	var mu sync.Mutex
	var group sync.WaitGroup
	for _, node := range f.bridge.onlyMembers(nodes) {
		group.Go(func() {
			address := net.JoinHostPort(node, strconv.Itoa(f.address.Port))
			if conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", address); err == nil {
				_ = conn.Close()
				mu.Lock()
				defer mu.Unlock()
				bridges[node] = address
			}
		})
	}
	group.Wait()
	return bridges
}

// locations lists the bridges on a split's replicas, and then this one.
func (f *flightService) locations(ctx context.Context, split splits.Split, bridges map[string]string) (locations []*flight.Location) {
	scheme, self, listed := "grpc+tcp://", f.address.String(), false
	// A certificate is for the name that the client used, and a wildcard address is of no use to it.
	if names := metadata.ValueFromIncomingContext(ctx, ":authority"); len(names) > 0 && (f.options.TLS != nil || f.address.IP.IsUnspecified()) {
		self = names[0]
	}
	if f.options.TLS != nil {
		scheme = "grpc+tls://"
	}
	for _, host := range split.Hosts {
		if address, ok := bridges[host]; ok {
			locations, listed = append(locations, &flight.Location{Uri: scheme + address}), listed || address == self
		}
	}
	if !listed {
		locations = append(locations, &flight.Location{Uri: scheme + self})
	}
	return locations
}
